"""The operator's console for Kubernetes clusters that run Koordinator."""

__version__ = "0.1.0"
