"""The batch and mid resources that koord-manager derives from a node's usage."""
