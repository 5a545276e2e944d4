"""What would happen if a manifest were applied, or the cluster changed. Nothing is written."""
