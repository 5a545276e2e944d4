"""The operator's console for Kubernetes clusters that run Koordinator."""

__version__ = "0.3.0"
