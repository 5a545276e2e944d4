"""The two tests of a matched Reservation, and which of several a pod would be given."""

import re

from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Evidence, Reference, Shortfall
from koordweb.engine.framework.per_node import BY_RESERVATION, Failure
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import RESTRICTED, Hold
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts

NO_MATCH = "node(s) no reservations match reservation affinity"
ALWAYS_COMPARED = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)


def reference(hold: Hold) -> Reference:
    return Reference("Pod" if hold.namespace else "Reservation", hold.name, hold.namespace)


def is_tried(attempt: Attempt, hold: Hold, required: bool) -> bool:
    related = not hold.allocated.keys().isdisjoint(attempt.requests)
    return related or (required and attempt.release.tries_unrelated_reservations)


def node_test(attempt: Attempt, ledger: Ledger, matched: list[Hold], hold: Hold | None) -> list[Shortfall]:
    """The node's unreserved room plus what this one Reservation has left. Several are never pooled."""
    return room_test(attempt, ledger, returned_by(attempt, matched, hold))


def returned_by(attempt: Attempt, matched: list[Hold], hold: Hold | None) -> Amounts:
    """For each resource that is compared, what the pod may use beyond the node's free amount."""
    release, returned = attempt.release, {}
    for resource in dict.fromkeys((*ALWAYS_COMPARED, *attempt.requests)):
        given = sum(m.allocated.get(resource, 0) - m.counted_once(release).get(resource, 0) for m in matched)
        left = hold.remaining(resource) if hold else 0
        returned[resource] = given + (max(0, left) if release.hides_reservation_overflow else left)
    return returned


def room_test(attempt: Attempt, ledger: Ledger, returned: Amounts) -> list[Shortfall]:
    """Once a pod asks for anything, a node that is overdrawn in cpu, memory or storage fails it."""
    if not any(attempt.requests.values()):
        return []
    shortfalls = (
        Shortfall.of(
            resource,
            attempt.requests.get(resource, 0),
            ledger.allocatable.get(resource, 0),
            ledger.requested.get(resource, 0) - returned.get(resource, 0),
        )
        for resource in dict.fromkeys((*ALWAYS_COMPARED, *attempt.requests))
    )
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def reservation_test(attempt: Attempt, hold: Hold, requests: Amounts) -> list[Shortfall]:
    if hold.policy != RESTRICTED:
        return []
    within, shortfalls = reference(hold), []
    if keys.PODS in hold.allocatable and attempt.release.knows_reservation_options:
        shortfalls.append(Shortfall.of(keys.PODS, 1, hold.allocatable[keys.PODS], len(hold.assigned), within))
    for resource, used in hold.allocated.items():
        if (asked := requests.get(resource, 0)) > 0:
            capacity = hold.allocatable[resource] - hold.held_back.get(resource, 0)
            shortfalls.append(Shortfall.of(resource, asked, capacity, used, within))
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def preferences(attempt: Attempt, position: int) -> list[Hold]:
    """The Reservations on a node that the pod could be assigned to, the scheduler's choice first."""
    matching, ledger = attempt.matching, attempt.snapshot.by_position[position]
    matched = [] if matching.ignores or attempt.reservation else matching.matched.get(position, [])
    if len(matched) == 1 and matching.affinity and attempt.release.knows_reservation_options:
        return matched
    passing = (
        hold
        for hold in matched
        if is_tried(attempt, hold, matching.affinity is not None)
        and not node_test(attempt, ledger, matched, hold)
        and not reservation_test(attempt, hold, attempt.requests)
    )
    return sorted(passing, key=lambda hold: (_order(hold), -_score(hold, attempt.requests)))


def _order(hold: Hold) -> float:
    label = hold.labels.get(keys.RESERVATION_ORDER, "")
    return (int(label) if re.fullmatch(r"[+-]?[0-9]{1,18}", label) else 0) or float("inf")


def _score(hold: Hold, requests: Amounts) -> int:
    """The fuller the pod would leave it, the better."""
    filled = [(requests.get(r, 0) + hold.allocated.get(r, 0), size) for r, size in hold.allocatable.items() if size]
    return sum(100 * used // size for used, size in filled if used <= size) // max(len(filled), 1)


def node_failures(shortfalls: list[Shortfall]) -> list[Failure]:
    nearest = {s.resource: s for s in sorted(shortfalls, key=lambda s: (s.resource, -s.short))}
    return [
        Failure("insufficient-beside-reservations", f"Insufficient {r} by node", Evidence([s]), preemption_helps=True)
        for r, s in nearest.items()
    ]


def reservation_failure(shortfall: Shortfall, with_figures: bool = False) -> Failure:
    if shortfall.resource == keys.PODS:
        reason, summary = f"{BY_RESERVATION}Too many pods", ""
    else:
        reason = f"{BY_RESERVATION}Insufficient {shortfall.resource}"
        summary = f"Insufficient {shortfall.resource} by reservation"
    if with_figures:
        reason += f", requested: {shortfall.asked}, used: {shortfall.used}, capacity: {shortfall.capacity}"
    return Failure("reservation-too-small", reason, Evidence([shortfall]), preemption_helps=True, summary=summary)
