"""How Koordinator is installed: its releases, the scheduler's profiles and the manager's settings."""
