"""A node's load, as LoadAwareScheduling counts it."""
