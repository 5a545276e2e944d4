"""Reservation: whether a matched Reservation can hold the pod, and where a new one may be placed."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Narrowing, Outcome, Refusal, Rejection, Shortfall, Stage
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.plugins.node_resources_fit import short_of
from koordweb.engine.plugins.reservation import room
from koordweb.engine.plugins.reservation.placement import judge_placement
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, first, members, node_set, union
from koordweb.kube.messages import Message

_MOST_LISTED = 20
_FEW = 2
"""So many nodes are as quickly tested one by one."""


def judge(state: CycleState) -> Iterator[Outcome]:
    gaps, matching = state.gaps("Reservation"), state.matching
    yield from gaps
    yield from judge_placement(state)
    if matching.error:
        reason = f"its reservation annotations are malformed: {matching.error}"
        yield Rejection("malformed-annotation", reason, stage=Stage.BEFORE_PRE_FILTER, is_error=True)
    elif matching.affinity:
        yield _confinement(state, unseen=union(gap.nodes for gap in gaps) & state.cluster.everyone)
    modern = state.release.filters_optional_reservations
    if not state.reservation and (not matching.ignores if modern else matching.affinity):
        yield from _tested(state)
    doomed = node_set(
        position
        for position in members(matching.nodes and matching.nodes & state.cluster.where(_has_terminating))
        if any(reservation.terminating for reservation in matching.matched[position])
        and any(info.terminating for info in room.preferences(state, position)[:1])
    )
    yield Refusal(doomed, "reservation-terminating", "target reservation is terminating", stage=Stage.RESERVE)


@reading("reservations")
def _has_terminating(ledger: Ledger) -> bool:
    return any(reservation.terminating for reservation in ledger.reservations)


def _tested(state: CycleState) -> Iterator[Refusal]:
    """Nodes with one Reservation each, of the same amounts, fail alike where they lack the same resources."""
    cluster, matching = state.cluster, state.matching
    if not (nodes := matching.nodes & state.scope):
        return

    known: dict[str, list[Failure]] = {}

    def failures_on(ledger: Ledger) -> list[Failure]:
        if ledger.name not in known:
            known[ledger.name] = _failures(state, ledger, matching.matched[cluster.positions[ledger.name]])
        return known[ledger.name]

    batches = []
    if nodes.bit_count() > _FEW:
        groups = (same for alike in cluster.groups(_only_reservation).values() if (same := alike & nodes))
        batches = [part for same in groups if same.bit_count() > _FEW for part in _by_shortage(state, same)]
    batches += [1 << position for position in members(nodes & ~union(batches))]
    tested = ((batch, failures_on(cluster.by_position[first(batch)])) for batch in batches)
    yield from refusals(state, tested, failures_on)


def _by_shortage(state: CycleState, alike: NodeSet) -> list[NodeSet]:
    matched, parts = state.matching.matched[first(alike)], [alike]
    for reservation in (matched[0], None):
        for resource, returned in room.returned_by(state, matched, reservation).items():
            short = short_of(state.cluster, resource, state.requests.get(resource, 0) - returned)
            parts = [half for part in parts for half in (part & short, part & ~short) if half]
    return parts


@reading("reservations")
def _only_reservation(ledger: Ledger) -> list[Keyed[object]]:
    reservations = ledger.reservations if len(ledger.reservations) == 1 else ()
    return [Keyed((r.policy, r.allocatable, r.allocated, r.held_back, len(r.assigned))) for r in reservations]


def _confinement(state: CycleState, unseen: NodeSet) -> Narrowing | Rejection:
    matching = state.matching
    if matching.matched or unseen:
        return Narrowing(matching.nodes | unseen, "no-reservation-on-node", Message("reservation.none-on-node"))
    facts = [
        Message("reservation.remark", reservation=room.reference(info), remark=remark)
        for info, remark in matching.owned[:_MOST_LISTED]
    ]
    if more := len(matching.owned) - len(facts):
        facts.append(Message("reservation.more", count=more))
    evidence = Evidence(facts=facts or [Message("reservation.no-owner")])
    return Rejection("no-matching-reservation", room.NO_MATCH, evidence=evidence)


def _failures(state: CycleState, ledger: Ledger, matched: list[ReservationInfo]) -> list[Failure]:
    """One Reservation that passes both tests is enough."""
    affinity = state.matching.affinity
    by_node: list[Shortfall] = []
    by_reservation: list[Shortfall] = []
    for reservation in (info for info in matched if room.is_tried(state, info, affinity is not None)):
        on_node = room.node_test(state, ledger, matched, reservation)
        inside = room.reservation_test(state, reservation, state.requests)
        if not on_node and not inside:
            return []
        by_node += on_node
        by_reservation += inside
    if affinity is None:
        # It may still bind beside the Reservations, as an ordinary pod.
        return room.node_failures(by_node or room.node_test(state, ledger, matched, None))
    failures = room.node_failures(by_node) + [room.reservation_failure(s, bool(affinity.name)) for s in by_reservation]
    unrelated_reason = "node(s) no reservation(s) to meet the requirements"
    evidence = Evidence(objects=list(map(room.reference, matched)), facts=[Message("reservation.unrelated")])
    return failures or [Failure("reservation-unrelated", unrelated_reason, evidence, preemption_helps=True)]
