"""A manifest's way to pods: its fields, workloads, defaults and webhooks."""
