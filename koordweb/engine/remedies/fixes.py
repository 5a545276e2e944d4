"""Every kind of fix, with the causes that it can lift."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from koordweb.engine.remedies import (
    affinity,
    cordons,
    gangs,
    gates,
    load,
    node_reservation,
    pinning,
    quotas,
    requests,
    reservations,
    spread,
    tolerations,
)
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.nodesets import NodeSet


@dataclass(frozen=True)
class Fix:
    propose: Callable[[Trial, int | None], Iterator[Step]]
    """Steps that may open the node at a position, the mildest first. There is no node in an empty cluster."""
    codes: Collection[str]
    among: Callable[[Trial], NodeSet] | None = None
    """A quick way to the only nodes that it can open by itself."""

    def steps(self, trial: Trial, position: int | None) -> Iterator[Step]:
        """What admission adds to a manifest cannot be taken out of it, and leaves a step with nothing to change."""
        steps = self.propose(trial, position)
        return (step for step in steps if step.changes and not (step.is_severe and trial.is_gentle))


_NAMED_NODES = ("node-affinity", "other-node-named", "node-affinity-conflict", "named-node-missing", "no-common-node")
_PINNED = ("not-enough-cpus", "partial-core", "bind-policy-conflict", "numa-zones-short", "numa-unaligned")
_IN_RESERVATIONS = (
    "no-matching-reservation",
    "no-reservation-on-node",
    "reservation-too-small",
    "reservation-unrelated",
    "reservation-terminating",
    "insufficient-beside-reservations",
)
_BY_A_RESERVE_POD = (
    "too-many-pods",
    "host-port-taken",
    "repelled-by-pod",
    "pod-anti-affinity",
    "reservation-policy-conflict",
)

LOWER_REQUESTS = Fix(requests.lower_for_node, requests.CODES)
FIXES = (
    Fix(gates.remove, ["scheduling-gated"]),
    Fix(requests.round_cpu, requests.UNEVEN),
    Fix(spread.relax, ["spread-skew", "spread-label-missing"]),
    Fix(pinning.relax_bind_policy, _PINNED),
    Fix(pinning.drop_numa_policy, ["numa-policy-conflict", "no-numa-zones", "numa-zones-short", "numa-unaligned"]),
    Fix(affinity.drop_scheduling_hint, ["other-node-hinted", "no-common-node"]),
    Fix(affinity.drop_node_name, ["reservation-names-other-node"]),
    Fix(affinity.drop_node_selector, ["node-affinity"]),
    Fix(affinity.drop_node_affinity, _NAMED_NODES),
    Fix(affinity.drop_pod_affinity, ["pod-affinity"]),
    Fix(affinity.drop_pod_anti_affinity, ["pod-anti-affinity"]),
    Fix(reservations.drop_affinity, _IN_RESERVATIONS),
    LOWER_REQUESTS,
    Fix(load.lower_limits, ["load-over-threshold"]),
    Fix(tolerations.tolerate, ["untolerated-taint"]),
    Fix(quotas.allow_preemption, ["quota-min-exceeded"]),
    Fix(pinning.unpin, [*_PINNED, "no-cpu-topology", "fractional-cpus", "insufficient-amplified-cpu"]),
    Fix(cordons.uncordon, ["node-cordoned", "untolerated-taint"]),
    Fix(reservations.release, [*requests.SHORTAGES, *_BY_A_RESERVE_POD], reservations.worth_releasing),
    Fix(quotas.raise_quota, quotas.CODES),
    Fix(load.raise_threshold, ["load-over-threshold"]),
    Fix(node_reservation.change_apply_policy, node_reservation.CODES, node_reservation.worth_changing),
    Fix(node_reservation.shrink_reserved_cpus, node_reservation.CODES, node_reservation.worth_changing),
    Fix(gangs.lower_minimum, ["gang-incomplete"]),
)
"""In the order in which a combination reaches for them."""
LIFTABLE = frozenset(code for fix in FIXES for code in fix.codes)
