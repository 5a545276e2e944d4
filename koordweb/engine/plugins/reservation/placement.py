"""The rules for placing a Reservation itself, or a pod that operates as one."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.matching import has_reservations
from koordweb.engine.framework.outcomes import (
    Evidence,
    Narrowing,
    Outcome,
    Refusal,
    Rejection,
    Shortfall,
    Stage,
    Unchecked,
)
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.reservations import ALIGNED, RESTRICTED, ReservationInfo, operates_as_reservation
from koordweb.engine.plugins.reservation import room
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube import keys
from koordweb.kube.messages import Message, Reference
from koordweb.kube.quantity import Amounts, total
from koordweb.kube.reservations import Reservation

_ADOPTION_REQUIRED = keys.SCHEDULING + "pre-allocation-required"


def judge_placement(state: CycleState) -> Iterator[Outcome]:
    cluster, reservation = state.cluster, state.reservation
    if reservation is None and not _is_checked_as_reservation(state):
        return
    allowed = cluster.everyone
    if reservation and not reservation.spec.owners:
        yield Rejection("reservation-invalid", "the reservation misses the owner spec", is_error=True)
    if reservation and (named := reservation.spec.template.spec.node_name):
        allowed = cluster.named([named])
        reason = "node(s) didn't match the nodeName specified by reservation"
        yield Refusal(cluster.everyone & ~allowed, "reservation-names-other-node", reason)
    policy = reservation.spec.allocate_policy if reservation else ALIGNED

    def rivals(ledger: Ledger) -> list[Reference]:
        counted = (
            r for r in ledger.reservations if not (r.unmatchable and state.release.policy_conflict_needs_matchable)
        )
        return [room.reference(info) for info in counted if bool(info.policy) != bool(policy)]

    conflicting = node_set(
        at for at, ledger in cluster.each(allowed & cluster.where(has_reservations)) if rivals(ledger)
    )
    yield Refusal(
        conflicting,
        "reservation-policy-conflict",
        "node(s) reservation allocate policy conflict",
        evidence=lambda ledger: Evidence(objects=rivals(ledger)),
    )
    if reservation and (info := state.matching.adopter):
        yield from _pre_allocation(state, reservation, info, allowed & ~conflicting)


def _is_checked_as_reservation(state: CycleState) -> bool:
    """The whole Filter is skipped where no Reservation in sight is matched or in use."""
    if not operates_as_reservation(state.pod):
        return False
    if state.matching.affinity or state.matching.matched or not state.release.knows_reservation_options:
        return True
    examined = state.cluster.each(state.examined & state.cluster.where(has_reservations))
    return any(info.assigned and not info.unmatchable for _, ledger in examined for info in ledger.reservations)


def _pre_allocation(
    state: CycleState, reservation: Reservation, info: ReservationInfo, nodes: NodeSet
) -> Iterator[Outcome]:
    """A new Reservation may adopt running pods, and then needs only the room that they do not already take."""
    adoptable, release, policy = state.matching.adoptable, state.release, reservation.spec.pre_allocation_policy
    required = state.pod.metadata.labels.get(_ADOPTION_REQUIRED) == "true"
    if info.policy != RESTRICTED:
        reason = "node(s) reservation pre allocation is unsupported with current attributes"
        yield Rejection("pre-allocation-unsupported", reason, stage=Stage.BEFORE_PRE_FILTER)
        return
    if release.knows_pre_allocation_policy and policy.mode == "Cluster":
        if state.profile.arguments.reservation.pre_allocation_config.enable_cluster_mode:
            yield Unchecked(Message("reservation.cluster-mode"), voids=True)
        else:
            reason = "reservation requires cluster mode pre-allocation which is disabled"
            yield Rejection("pre-allocation-unsupported", reason, stage=Stage.BEFORE_PRE_FILTER)
        return
    if required and not adoptable:
        yield Rejection("no-pod-to-adopt", "node(s) no pod match reservation with pre allocation required")
    elif required:
        yield Narrowing(node_set(adoptable), "no-pod-to-adopt", Message("reservation.no-pod-on-node"))
    holding = node_set(at for at, pods in adoptable.items() if any(pod.pin or pod.devices for pod in pods))
    yield Unchecked(Message("reservation.adopting-devices"), holding)
    several = release.knows_pre_allocation_policy and policy.enable_multiple
    if required or release.knows_pre_allocation_policy:
        tried = state.cluster.each(nodes & node_set(adoptable))
        yield from refusals(
            state, ((1 << at, _failures(state, n, info, adoptable[at], required, several)) for at, n in tried)
        )


def _failures(
    state: CycleState, ledger: Ledger, info: ReservationInfo, pods: list[PodInfo], required: bool, several: bool
) -> list[Failure]:
    by_node: list[Shortfall] = []
    by_reservation: list[Shortfall] = []
    adopted: Amounts = {}
    for pod in sorted(
        pods, key=lambda pod: -sum(pod.requests.get(r, 0) / max(v, 1) for r, v in info.allocatable.items())
    ):
        if info.allocated.keys().isdisjoint(pod.requests):
            continue
        together = total((adopted, pod.requests))
        on_node, inside = room.room_test(state, ledger, together), room.reservation_test(state, info, together)
        if not on_node and not inside:
            return []
        by_node, by_reservation = on_node if several else by_node + on_node, by_reservation + inside
        if several and not inside:
            adopted = together
    if not required:
        return room.node_failures(by_node or room.room_test(state, ledger, {}))
    failures = room.node_failures(by_node) + [room.reservation_failure(shortfall) for shortfall in by_reservation]
    reason = "node(s) no pod(s) to meet the pre-allocation requirements"
    return failures or [Failure("no-pod-to-adopt", reason, preemption_helps=True)]
