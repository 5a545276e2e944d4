"""Clusters that come from dumps: receiving an upload, importing it, and removing it."""
