"""Saved plans: asking for one, the job that searches, and following it on the cluster."""
