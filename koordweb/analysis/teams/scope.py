"""Which objects are a team's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.engine.state.quotas import BUILT_IN, ROOT, directory
from koordweb.kube import keys
from koordweb.kube.messages import Reference
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.reservations import Reservation

_SHARED_KINDS = frozenset(
    (
        *("Node", "NodeMetric", "PriorityClass", "RuntimeClass", "StorageClass", "DeviceClass"),
        # Only Koordinator's own ConfigMaps are read, and a volume is named only through the pod's own claim.
        *("ClusterColocationProfile", "ConfigMap", "PersistentVolume"),
    )
)
"""The operator's objects, which belong to no team. Any other kind is hidden outside the team's namespaces."""


@dataclass
class Scope:
    namespaces: frozenset[str]
    state: Callable[[], ClusterState]
    """Called only where a quota or a Reservation has to be placed."""
    find_reservation: Callable[[str], object]
    link_to: Callable[[Reference | None], str]
    """The whole address of a pod's page, or for None that of the what-if page."""
    gaps: Mapping[str, str]
    """By kind, why it could not be read, in words that may name anything."""

    @property
    def in_order(self) -> list[str]:
        return sorted(self.namespaces)

    def sees(self, found: Reference) -> bool:
        match found.kind:
            case "ElasticQuota":
                return found.name in self.quotas
            case "Reservation":
                return self._sees_reservation(found.name)
            case "Namespace":
                return found.name in self.namespaces
        return found.namespace in self.namespaces or found.kind in _SHARED_KINDS

    def owns(self, key: str) -> bool:
        """For `namespace/name`."""
        return key.partition("/")[0] in self.namespaces

    @cached_property
    def quotas(self) -> frozenset[str]:
        """Those that stand in the namespaces, that are bound to them, or that their pods are labelled for."""
        cluster = self._cluster
        bound = directory(cluster, next(iter(cluster.installation.profiles.values()))).assignment.namespaces
        used = (*bound, *cluster.groups(_quota_labels), *map(_quota_label, self._waiting))
        standing = (found.name for found in cluster.objects.of(ElasticQuota) if found.namespace in self.namespaces)
        return frozenset((ROOT, *BUILT_IN, *standing, *(name for home, name in used if home in self.namespaces)))

    @cached_property
    def _cluster(self) -> ClusterState:
        return self.state()

    @cached_property
    def _waiting(self) -> list[Pod]:
        return [pod for pod in self._cluster.objects.of(Pod) if pod.namespace in self.namespaces]

    @cached_property
    def _reservations(self) -> dict[str, bool]:
        return {}

    def _sees_reservation(self, name: str) -> bool:
        if name not in self._reservations:
            found = self.find_reservation(name)
            self._reservations[name] = isinstance(found, Reservation) and self._serves(found)
        return self._reservations[name]

    def _serves(self, reservation: Reservation) -> bool:
        """Whether it is for these namespaces by name, or holds or would take a pod that they really have."""
        owners, cluster = reservation.spec.owners, self._cluster
        named = (own.namespace for owner in owners for own in (owner.object, owner.controller) if own)
        held = (info for _, ledger in cluster.each(cluster.named([reservation.node])) for info in ledger.reservations)
        return (
            not self.namespaces.isdisjoint(named)
            or any(self.owns(key) for info in held if info.name == reservation.name for key in info.assigned)
            or any(owner.accepts(pod.metadata) for owner in owners for pod in self._waiting)
        )


def _quota_label(pod: Pod) -> tuple[str, str]:
    return pod.namespace, pod.metadata.labels.get(keys.QUOTA_NAME, "")


@of_pods_alone
def _quota_labels(ledger: Ledger) -> set[tuple[str, str]]:
    labelled = (pod for pod in ledger.pods if keys.QUOTA_NAME in pod.labels and not pod.is_reserve_pod)
    return {(pod.namespace, pod.labels[keys.QUOTA_NAME]) for pod in labelled}
