"""A step is one fix, proposed and not yet confirmed. A remedy is made of one or more."""

from collections.abc import Callable
from dataclasses import dataclass

from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.changes import Change
from koordweb.kube.messages import Message

LEAST_DRASTIC_FIRST = (
    "remove-gates",
    "round-cpu",
    "relax-spread",
    "relax-bind-policy",
    "drop-numa-policy",
    "drop-reservation-affinity",
    "drop-scheduling-hint",
    "drop-node-name",
    "drop-node-selector",
    "drop-node-affinity",
    "drop-pod-affinity",
    "drop-pod-anti-affinity",
    "lower-limit",
    "lower-request",
    "add-toleration",
    "allow-preemption",
    "unpin-cpus",
    "uncordon-node",
    "release-reservation",
    "raise-quota",
    "raise-load-threshold",
    "change-apply-policy",
    "shrink-reserved-cpus",
    "lower-gang-minimum",
)


@dataclass(frozen=True)
class Step:
    code: str
    text: Message
    changes: list[Change]
    cost: Message | None = None
    """To others."""
    drawback: Message | None = None
    """To the pod itself."""
    commands: tuple[str, ...] = ()
    """For the cluster's objects. Those for pods follow from `changes`."""
    note: Message | None = None
    is_severe: bool = False
    """It is more drastic than any step that is not, whatever its code."""
    renews_gang: bool = False
    """The scheduler takes notice of it only once every member of the gang has gone."""
    node: str = ""
    """The one whose settings it changes."""
    harms: Callable[[ClusterState], bool] | None = None
    """Rules the step out, given the cluster with the pod placed on that node."""

    @property
    def rank(self) -> int:
        return LEAST_DRASTIC_FIRST.index(self.code) + self.is_severe * len(LEAST_DRASTIC_FIRST)
