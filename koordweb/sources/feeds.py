"""The lists that are followed in a cluster: one for each kind, and narrower ones for Koordinator's own objects."""

from collections.abc import Iterable
from dataclasses import dataclass

from koordweb.kube.components import COMPONENT_LABEL, DEFAULT_NAMESPACE, MANAGER, SCHEDULER, Deployment
from koordweb.kube.kinds import KINDS, Kind

_WORKLOADS = ("Deployment", "DaemonSet")


@dataclass(frozen=True)
class Feed:
    """No two feeds hold the same object."""

    kind: Kind
    namespace: str = ""
    label_selector: str = ""
    field_selector: str = ""
    optional: bool = False
    """It looks in an unusual place, so being refused leaves no gap."""

    @property
    def name(self) -> str:
        scope = f" in {self.namespace}" if self.namespace else " elsewhere" if self.optional else ""
        return f"{self.kind.plural}{scope}" + (" (named)" if self.namespace and self.field_selector else "")

    @property
    def path(self) -> str:
        kind = self.kind
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"/{'apis' if kind.group else 'api'}/{kind.api_version}{scope}/{kind.plural}"


def feeds_for(deployments: Iterable[Deployment] = ()) -> list[Feed]:
    """Koordinator's Deployments say where its ConfigMaps are. Other namespaces' ConfigMaps are never requested."""
    by_role = {deployment.role: deployment for deployment in deployments}
    namespaces = {
        by_role[SCHEDULER].namespace if SCHEDULER in by_role else DEFAULT_NAMESPACE,
        by_role.get(MANAGER, Deployment()).flag("config-namespace", DEFAULT_NAMESPACE),
    }
    feeds = [Feed(kind) for kind in KINDS.values() if kind.name not in ("ConfigMap", *_WORKLOADS)]
    for name in _WORKLOADS:
        feeds.append(Feed(KINDS[name], DEFAULT_NAMESPACE))
        feeds.append(Feed(KINDS[name], "", COMPONENT_LABEL, f"metadata.namespace!={DEFAULT_NAMESPACE}", optional=True))
    feeds += [Feed(KINDS["ConfigMap"], namespace) for namespace in sorted(namespaces)]
    if "kube-system" not in namespaces:
        # Where Alibaba's managed edition keeps its colocation settings.
        feeds.append(Feed(KINDS["ConfigMap"], "kube-system", "", "metadata.name=ack-slo-config", optional=True))
    return feeds
