from koordweb.kube.arguments import Aggregated

__all__ = ["Aggregated"]
