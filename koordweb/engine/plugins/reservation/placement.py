"""The rules for placing a Reservation itself, or a pod that operates as one."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.matching import has_reservations
from koordweb.engine.framework.outcomes import (
    Evidence,
    Outcome,
    Refusal,
    Rejection,
)
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ALIGNED, operates_as_reservation
from koordweb.engine.plugins.reservation import pre_allocation, room
from koordweb.engine.state.nodesets import node_set
from koordweb.kube.messages import Reference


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
        yield from pre_allocation.judge(state, reservation, info, allowed & ~conflicting)


def _is_checked_as_reservation(state: CycleState) -> bool:
    """The whole Filter is skipped where no Reservation in sight is matched or in use."""
    if not operates_as_reservation(state.pod):
        return False
    if state.matching.affinity or state.matching.matched or not state.release.knows_reservation_options:
        return True
    examined = state.cluster.each(state.examined & state.cluster.where(has_reservations))
    return any(info.assigned and not info.unmatchable for _, ledger in examined for info in ledger.reservations)
