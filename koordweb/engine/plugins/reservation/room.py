"""The two tests of a matched Reservation, and which of several a pod would be given."""

import re

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import BY_RESERVATION, Failure
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo
from koordweb.kube import keys
from koordweb.kube.messages import Reference
from koordweb.kube.quantity import Amounts

NO_MATCH = "node(s) no reservations match reservation affinity"
ALWAYS_COMPARED = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)


def reference(reservation: ReservationInfo) -> Reference:
    return Reference("Pod" if reservation.namespace else "Reservation", reservation.name, reservation.namespace)


def is_tried(state: CycleState, reservation: ReservationInfo, required: bool) -> bool:
    related = not reservation.allocated.keys().isdisjoint(state.requests)
    return related or (required and state.release.tries_unrelated_reservations)


def node_test(
    state: CycleState, ledger: Ledger, matched: list[ReservationInfo], reservation: ReservationInfo | None
) -> list[Shortfall]:
    """The node's unreserved room plus what this one Reservation has left. Several are never pooled."""
    return room_test(state, ledger, returned_by(state, matched, reservation))


def returned_by(state: CycleState, matched: list[ReservationInfo], reservation: ReservationInfo | None) -> Amounts:
    """For each resource that is compared, what the pod may use beyond the node's free amount."""
    release, returned = state.release, {}
    for resource in dict.fromkeys((*ALWAYS_COMPARED, *state.requests)):
        given = sum(m.allocated.get(resource, 0) - m.counted_once(release).get(resource, 0) for m in matched)
        left = reservation.remaining(resource) if reservation else 0
        returned[resource] = given + (max(0, left) if release.hides_reservation_overflow else left)
    return returned


def room_test(state: CycleState, ledger: Ledger, returned: Amounts) -> list[Shortfall]:
    """Once a pod asks for anything, a node that is overdrawn in cpu, memory or storage fails it."""
    if not any(state.requests.values()):
        return []
    shortfalls = (
        Shortfall.of(
            resource,
            state.requests.get(resource, 0),
            ledger.allocatable.get(resource, 0),
            ledger.requested.get(resource, 0) - returned.get(resource, 0),
        )
        for resource in dict.fromkeys((*ALWAYS_COMPARED, *state.requests))
    )
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def reservation_test(state: CycleState, reservation: ReservationInfo, requests: Amounts) -> list[Shortfall]:
    if reservation.policy != RESTRICTED:
        return []
    within, shortfalls = reference(reservation), []
    if keys.PODS in reservation.allocatable and state.release.knows_reservation_options:
        shortfalls.append(
            Shortfall.of(keys.PODS, 1, reservation.allocatable[keys.PODS], len(reservation.assigned), within)
        )
    for resource, used in reservation.allocated.items():
        if (asked := requests.get(resource, 0)) > 0:
            capacity = reservation.allocatable[resource] - reservation.held_back.get(resource, 0)
            shortfalls.append(Shortfall.of(resource, asked, capacity, used, within))
    return [shortfall for shortfall in shortfalls if shortfall.short > 0]


def preferences(state: CycleState, position: int) -> list[ReservationInfo]:
    """The Reservations on a node that the pod could be assigned to, the scheduler's choice first."""
    matching, ledger = state.matching, state.cluster.by_position[position]
    matched = [] if matching.ignores or state.reservation else matching.matched.get(position, [])
    if len(matched) == 1 and matching.affinity and state.release.knows_reservation_options:
        return matched
    passing = (
        reservation
        for reservation in matched
        if is_tried(state, reservation, matching.affinity is not None)
        and not node_test(state, ledger, matched, reservation)
        and not reservation_test(state, reservation, state.requests)
    )
    return sorted(passing, key=lambda reservation: (order_of(reservation), -fullness(reservation, state.requests)))


def order_of(reservation: ReservationInfo) -> float:
    label = reservation.labels.get(keys.RESERVATION_ORDER, "")
    return (int(label) if re.fullmatch(r"[+-]?[0-9]{1,18}", label) else 0) or float("inf")


def fullness(reservation: ReservationInfo, requests: Amounts) -> int:
    """The fuller the pod would leave it, the better."""
    filled = [
        (requests.get(r, 0) + reservation.allocated.get(r, 0), size)
        for r, size in reservation.allocatable.items()
        if size
    ]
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
