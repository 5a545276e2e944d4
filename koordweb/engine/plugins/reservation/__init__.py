"""Reservation: whether a matched Reservation can hold the pod, and where a new one may be placed."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Evidence, Narrowing, Outcome, Refusal, Rejection, Shortfall, Stage
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import Hold
from koordweb.engine.plugins.node_resources_fit import short_of
from koordweb.engine.plugins.reservation import room
from koordweb.engine.plugins.reservation.placement import judge_placement
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet, first, members, node_set, union

_MOST_LISTED = 20
_FEW = 2
"""So many nodes are as quickly tested one by one."""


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
        yield from _tested(attempt)
    doomed = node_set(
        position
        for position in members(matching.nodes and matching.nodes & attempt.snapshot.where(_has_terminating))
        if any(hold.terminating for hold in matching.matched[position])
        and any(h.terminating for h in room.preferences(attempt, position)[:1])
    )
    yield Refusal(doomed, "reservation-terminating", "target reservation is terminating", stage=Stage.RESERVE)


def _has_terminating(ledger: Ledger) -> bool:
    return any(hold.terminating for hold in ledger.holds)


def _tested(attempt: Attempt) -> Iterator[Refusal]:
    """Nodes with one Reservation each, of the same amounts, fail alike where they lack the same resources."""
    snapshot, matching = attempt.snapshot, attempt.matching
    if not (nodes := matching.nodes & attempt.scope):
        return

    def failures_on(ledger: Ledger) -> list[Failure]:
        return _failures(attempt, ledger, matching.matched[snapshot.positions[ledger.name]])

    batches = []
    if nodes.bit_count() > _FEW:
        groups = (same for alike in snapshot.groups(_only_hold).values() if (same := alike & nodes))
        batches = [part for same in groups if same.bit_count() > _FEW for part in _by_shortage(attempt, same)]
    batches += [1 << position for position in members(nodes & ~union(batches))]
    tested = ((batch, failures_on(snapshot.by_position[first(batch)])) for batch in batches)
    yield from refusals(attempt, tested, failures_on)


def _by_shortage(attempt: Attempt, alike: NodeSet) -> list[NodeSet]:
    matched, parts = attempt.matching.matched[first(alike)], [alike]
    for hold in (matched[0], None):
        for resource, returned in room.returned_by(attempt, matched, hold).items():
            short = short_of(attempt.snapshot, resource, attempt.requests.get(resource, 0) - returned)
            parts = [half for part in parts for half in (part & short, part & ~short) if half]
    return parts


def _only_hold(ledger: Ledger) -> list[Keyed[object]]:
    holds = ledger.holds if len(ledger.holds) == 1 else ()
    return [Keyed((h.policy, h.allocatable, h.allocated, h.held_back, len(h.assigned))) for h in holds]


def _confinement(attempt: Attempt, unseen: NodeSet) -> Narrowing | Rejection:
    matching = attempt.matching
    if matching.matched or unseen:
        return Narrowing(matching.nodes | unseen, "no-reservation-on-node", "no matching Reservation is on the node")
    facts = [f"Reservation {hold.name} {remark}" for hold, remark in matching.owned[:_MOST_LISTED]]
    if more := len(matching.owned) - len(facts):
        facts.append(f"and {more} more that name it as an owner")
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
