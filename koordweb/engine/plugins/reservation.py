"""Reservation: whether a matched Reservation can hold the pod, and where a new one may be placed."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.holds import ALIGNED, RESTRICTED, Hold, operates_as_reservation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.matching import has_holds
from koordweb.engine.nodesets import node_set
from koordweb.engine.outcomes import (
    Evidence,
    Narrowing,
    Outcome,
    Reference,
    Refusal,
    Rejection,
    Shortfall,
    Stage,
    Unchecked,
)
from koordweb.engine.plugins.per_node import Failure, refusals
from koordweb.kube import keys

NO_MATCH = "node(s) no reservations match reservation affinity"
_ALWAYS_COMPARED = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_MOST_LISTED = 20


def judge(attempt: Attempt) -> Iterator[Outcome]:
    yield from attempt.gaps("Reservation")
    if "Reservation" in attempt.snapshot.installation.unread:
        return
    yield from _placement(attempt)
    matching = attempt.matching
    if matching.error:
        reason = f"its reservation annotations are malformed: {matching.error}"
        yield Rejection("malformed-annotation", reason, stage=Stage.BEFORE_PRE_FILTER, is_error=True)
    elif matching.affinity and not matching.matched:
        facts = [f"Reservation {hold.name} {remark}" for hold, remark in matching.owned[:_MOST_LISTED]]
        evidence = Evidence(facts=facts or ["No Available Reservation on a node that it may use names it as an owner"])
        yield Rejection("no-matching-reservation", NO_MATCH, evidence=evidence)
    elif matching.affinity:
        yield Narrowing(matching.nodes, "no-reservation-on-node", "no matching Reservation is on the node")
    modern = attempt.release.filters_optional_reservations
    if not matching.ignores if modern else matching.affinity:
        ledgers = attempt.snapshot.ledgers
        yield from refusals(attempt, ((at, _failures(attempt, ledgers[at], h)) for at, h in matching.matched.items()))


def _placement(attempt: Attempt) -> Iterator[Outcome]:
    """The rules for a pod that is itself a reservation."""
    snapshot, reservation = attempt.snapshot, attempt.reservation
    if reservation is None and not operates_as_reservation(attempt.pod):
        return
    allowed = snapshot.everyone
    if reservation and reservation.spec.pre_allocation and attempt.release.knows_pre_allocation:
        yield Unchecked("It pre-allocates running pods, which koordweb does not model.")
    if reservation and (named := reservation.spec.template.spec.node_name):
        allowed = snapshot.named([named])
        reason = "node(s) didn't match the nodeName specified by reservation"
        yield Refusal(snapshot.everyone & ~allowed, "reservation-names-other-node", reason)
    policy = reservation.spec.allocate_policy if reservation else ALIGNED

    def rivals(ledger: Ledger) -> list[Reference]:
        counted = (h for h in ledger.holds if not (h.unmatchable and attempt.release.policy_conflict_needs_matchable))
        return [_reference(hold) for hold in counted if bool(hold.policy) != bool(policy)]

    yield Refusal(
        node_set(at for at, ledger in snapshot.each(allowed & snapshot.where(has_holds)) if rivals(ledger)),
        "reservation-policy-conflict",
        "node(s) reservation allocate policy conflict",
        evidence=lambda ledger: Evidence(objects=rivals(ledger)),
    )


def _failures(attempt: Attempt, ledger: Ledger, matched: list[Hold]) -> list[Failure]:
    """One Reservation that passes both tests is enough."""
    affinity = attempt.matching.affinity
    by_node: list[Shortfall] = []
    by_reservation: list[Shortfall] = []
    for hold in matched:
        unrelated = hold.allocated.keys().isdisjoint(attempt.requests)
        if unrelated and not (affinity and attempt.release.tries_unrelated_reservations):
            continue
        on_node, inside = _node_test(attempt, ledger, matched, hold), _reservation_test(attempt, hold)
        if not on_node and not inside:
            return []
        by_node += on_node
        by_reservation += inside
    if affinity is None:
        # It may still bind beside the Reservations, as an ordinary pod.
        return _node_failures(by_node or _node_test(attempt, ledger, matched, None))
    failures = _node_failures(by_node) + [_reservation_failure(s, bool(affinity.name)) for s in by_reservation]
    unrelated_reason = "node(s) no reservation(s) to meet the requirements"
    evidence = Evidence(objects=[_reference(hold) for hold in matched], facts=["It asks for nothing that they hold"])
    return failures or [Failure("reservation-unrelated", unrelated_reason, evidence, preemption_helps=True)]


def _node_test(attempt: Attempt, ledger: Ledger, matched: list[Hold], hold: Hold | None) -> list[Shortfall]:
    """The node's unreserved room plus what this one Reservation has left. Several are never pooled."""
    if not any(attempt.requests.values()):
        return []
    release, shortfalls = attempt.release, []
    for resource in dict.fromkeys((*_ALWAYS_COMPARED, *attempt.requests)):
        used = ledger.requested.get(resource, 0)
        used += sum(m.counted_once(release).get(resource, 0) - m.allocated.get(resource, 0) for m in matched)
        if hold:
            used -= max(0, hold.remaining(resource)) if release.hides_reservation_overflow else hold.remaining(resource)
        shortfalls.append(
            Shortfall.of(resource, attempt.requests.get(resource, 0), ledger.allocatable.get(resource, 0), used)
        )
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def _reservation_test(attempt: Attempt, hold: Hold) -> list[Shortfall]:
    if hold.policy != RESTRICTED:
        return []
    within, shortfalls = _reference(hold), []
    if keys.PODS in hold.allocatable and attempt.release.knows_reservation_options:
        shortfalls.append(Shortfall.of(keys.PODS, 1, hold.allocatable[keys.PODS], len(hold.assigned), within))
    for resource, used in hold.allocated.items():
        if (asked := attempt.requests.get(resource, 0)) > 0:
            capacity = hold.allocatable[resource] - hold.held_back.get(resource, 0)
            shortfalls.append(Shortfall.of(resource, asked, capacity, used, within))
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def _node_failures(shortfalls: list[Shortfall]) -> list[Failure]:
    nearest = {s.resource: s for s in sorted(shortfalls, key=lambda s: (s.resource, -s.short))}
    return [
        Failure("insufficient-beside-reservations", f"Insufficient {r} by node", Evidence([s]), preemption_helps=True)
        for r, s in nearest.items()
    ]


def _reservation_failure(shortfall: Shortfall, with_figures: bool) -> Failure:
    if shortfall.resource == keys.PODS:
        reason, summary = "Reservation(s) Too many pods", ""
    else:
        reason = f"Reservation(s) Insufficient {shortfall.resource}"
        summary = f"Insufficient {shortfall.resource} by reservation"
    if with_figures:
        reason += f", requested: {shortfall.asked}, used: {shortfall.used}, capacity: {shortfall.capacity}"
    return Failure("reservation-too-small", reason, Evidence([shortfall]), preemption_helps=True, summary=summary)


def _reference(hold: Hold) -> Reference:
    return Reference("Pod" if hold.namespace else "Reservation", hold.name, hold.namespace)
