"""Clusters, the mirror of their objects, and the sync that keeps it."""
