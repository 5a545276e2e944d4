"""Reservation: whether a matched Reservation can hold the pod, and where a new one may be placed."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.holds import Hold
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, node_set, union
from koordweb.engine.outcomes import Evidence, Narrowing, Outcome, Refusal, Rejection, Shortfall, Stage
from koordweb.engine.plugins.per_node import Failure, refusals
from koordweb.engine.plugins.reservation import room
from koordweb.engine.plugins.reservation.placement import judge_placement

_MOST_LISTED = 20


def judge(attempt: Attempt) -> Iterator[Outcome]:
    gaps, matching = attempt.gaps("Reservation"), attempt.matching
    yield from gaps
    yield from judge_placement(attempt)
    if matching.error:
        reason = f"its reservation annotations are malformed: {matching.error}"
        yield Rejection("malformed-annotation", reason, stage=Stage.BEFORE_PRE_FILTER, is_error=True)
    elif matching.affinity:
        yield _confinement(attempt, unseen=union(gap.nodes for gap in gaps) & attempt.snapshot.everyone)
    modern = attempt.release.filters_optional_reservations
    if not attempt.reservation and (not matching.ignores if modern else matching.affinity):
        nodes = attempt.snapshot.each(matching.nodes & attempt.scope)
        yield from refusals(attempt, ((1 << at, _failures(attempt, n, matching.matched[at])) for at, n in nodes))
    doomed = node_set(
        position
        for position, holds in matching.matched.items()
        if any(hold.terminating for hold in holds)
        and any(h.terminating for h in room.preferences(attempt, position)[:1])
    )
    yield Refusal(doomed, "reservation-terminating", "target reservation is terminating", stage=Stage.RESERVE)


def _confinement(attempt: Attempt, unseen: NodeSet) -> Narrowing | Rejection:
    matching = attempt.matching
    if matching.matched or unseen:
        return Narrowing(matching.nodes | unseen, "no-reservation-on-node", "no matching Reservation is on the node")
    facts = [f"Reservation {hold.name} {remark}" for hold, remark in matching.owned[:_MOST_LISTED]]
    evidence = Evidence(facts=facts or ["No Available Reservation on a node that it may use names it as an owner"])
    return Rejection("no-matching-reservation", room.NO_MATCH, evidence=evidence)


def _failures(attempt: Attempt, ledger: Ledger, matched: list[Hold]) -> list[Failure]:
    """One Reservation that passes both tests is enough."""
    affinity = attempt.matching.affinity
    by_node: list[Shortfall] = []
    by_reservation: list[Shortfall] = []
    for hold in (hold for hold in matched if room.is_tried(attempt, hold, affinity is not None)):
        on_node = room.node_test(attempt, ledger, matched, hold)
        inside = room.reservation_test(attempt, hold, attempt.requests)
        if not on_node and not inside:
            return []
        by_node += on_node
        by_reservation += inside
    if affinity is None:
        # It may still bind beside the Reservations, as an ordinary pod.
        return room.node_failures(by_node or room.node_test(attempt, ledger, matched, None))
    failures = room.node_failures(by_node) + [room.reservation_failure(s, bool(affinity.name)) for s in by_reservation]
    unrelated_reason = "node(s) no reservation(s) to meet the requirements"
    evidence = Evidence(objects=list(map(room.reference, matched)), facts=["It asks for nothing that they hold"])
    return failures or [Failure("reservation-unrelated", unrelated_reason, evidence, preemption_helps=True)]
