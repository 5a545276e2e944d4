"""Whether Koordinator itself is alive."""

from typing import Literal

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.components import MANAGER, SCHEDULER, Component, ComponentStatus, DaemonSet, Deployment

KOORDLET = "koordlet"
State = Literal["ready", "degraded", "down", "missing", "unknown"]


class ComponentHealth(msgspec.Struct):
    name: str
    state: State
    ready: int | None = None
    wanted: int | None = None
    version: str | None = None


class Health(msgspec.Struct):
    scheduler: ComponentHealth
    manager: ComponentHealth
    koordlet: ComponentHealth
    version_skew: bool
    nodes_with_topology: int | None
    """How many nodes koordlet has reported the CPUs of."""


def health(cluster: ClusterState) -> Health:
    components = [
        _component(name, struct, cluster)
        for name, struct in ((SCHEDULER, Deployment), (MANAGER, Deployment), (KOORDLET, DaemonSet))
    ]
    scheduler, manager, koordlet = components
    known = "NodeResourceTopology" not in cluster.installation.unread
    skew = len({component.version for component in components if component.version}) > 1
    return Health(scheduler, manager, koordlet, skew, cluster.where(_has_cpus).bit_count() if known else None)


def _has_cpus(ledger: Ledger) -> bool:
    return ledger.cpus is not None


def _component(name: str, struct: type[Component], cluster: ClusterState) -> ComponentHealth:
    found = next((component for component in cluster.objects.of(struct) if component.role == name), None)
    if found is None:
        # Alibaba runs the control plane's parts where the cluster cannot see them.
        hidden = struct.__name__ in cluster.installation.unread or cluster.installation.is_alibaba
        return ComponentHealth(name, "unknown" if hidden else "missing")
    status, version = found.status, found.tag or None
    wanted = found.spec.replicas if isinstance(found, Deployment) else status.desired_number_scheduled
    if status == ComponentStatus() and wanted != 0:
        return ComponentHealth(name, "unknown", None, wanted, version)
    ready, wanted = status.ready_replicas or status.number_ready or 0, wanted or 0
    return ComponentHealth(
        name, "down" if not ready else "degraded" if ready < wanted else "ready", ready, wanted, version
    )
