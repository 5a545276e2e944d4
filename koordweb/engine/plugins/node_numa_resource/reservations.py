"""Reservations that hold CPUs or zone amounts, and what they give back to their owners."""

from dataclasses import dataclass

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo
from koordweb.engine.ledger.zones import Zones, ZoneSet, amplify
from koordweb.engine.plugins.node_numa_resource.room import NOT_ENOUGH, Allocation, Returned, Room, sum_zones
from koordweb.engine.plugins.reservation.room import reference
from koordweb.kube import keys


@dataclass(frozen=True)
class _Holder:
    reservation: ReservationInfo
    cpus: frozenset[int]
    cpus_left: frozenset[int]
    zones: Zones
    zones_given: Zones

    @property
    def zones_left(self) -> Zones:
        return sum_zones((self.zones, sum_zones([self.zones_given], -1)))


def _holders(ledger: Ledger) -> list[_Holder]:
    found = []
    for reservation in (reservation for reservation in ledger.reservations if not reservation.unmatchable):
        if own := next((pod.pin for pod in ledger.pods if pod.reservation_uid == reservation.uid), None):
            given = [pod.pin for pod in ledger.pods if pod.assigned_to == reservation.uid and pod.pin]
            left = own.cpus.difference(*(pin.cpus for pin in given))
            found.append(
                _Holder(reservation, own.cpus, left, own.zones, sum_zones(p.zones for p in given if own.zones))
            )
    return found


class Allocator:
    """A room as one pod sees it, with the Reservations that it matches."""

    def __init__(self, state: CycleState, room: Room, matched: list[ReservationInfo]) -> None:
        self.state, self.room = state, room
        holders = _holders(room.ledger)
        self.matched = [holder for holder in holders if holder.reservation in matched]
        self._returns = state.release.returns_held_cpus
        self._counted_twice = sum_zones(h.zones_given for h in holders if self._returns and h not in self.matched)

    def visible_zones(self) -> Zones:
        """What the zones have free when all that the matched Reservations hold counts as free."""
        return self.room.zone_free(self._everything() if self._returns else Returned())

    def in_filter(self, zones: ZoneSet | None) -> Allocation:
        return self._allocate(zones, self.matched if self._returns else [])

    def in_reserve(self, zones: ZoneSet | None, chosen: ReservationInfo | None, is_eligible: bool) -> Allocation:
        holders = [holder for holder in self.matched if holder.reservation is chosen or self.state.matching.ignores]
        if self._returns or not holders or not is_eligible:
            return self._allocate(zones, holders if self._returns else [])
        left, ratio = holders[0].cpus_left, self.room.ledger.zone_ratio
        back = {z: {keys.CPU: amplify(1000 * len(left & self.room.in_zone(z)), ratio)} for z in self.room.ledger.zones}
        return self.room.trial(zones, Returned(left, back))

    def zones_used(self, chosen: ReservationInfo | None) -> Zones:
        """What the zones have given out, without what the pod gets back from the Reservation chosen for it."""
        back = [self._counted_twice, *(h.zones for h in self.matched if self._returns and h.reservation is chosen)]
        return sum_zones((self.room.used, sum_zones(back, -1)))

    def _everything(self) -> Returned:
        cpus = frozenset[int]().union(*(holder.cpus_left for holder in self.matched))
        return Returned(cpus, sum_zones((self._counted_twice, *(holder.zones for holder in self.matched))))

    def _allocate(self, zones: ZoneSet | None, holders: list[_Holder]) -> Allocation:
        matching, failures = self.state.matching, []
        if holders and matching.ignores:
            return self.room.trial(zones, self._everything())
        for holder in holders:
            pin, failed = self._inside(zones, holder)
            if not failed:
                return pin, []
            failures += [failure.inside_reservation() for failure in failed]
        if failures and matching.affinity:
            return None, failures
        return self.room.trial(zones, Returned(zones=self._counted_twice))

    def _inside(self, zones: ZoneSet | None, holder: _Holder) -> Allocation:
        back = sum_zones((self._counted_twice, holder.zones_left, *(other.zones_given for other in self.matched)))
        pin, failures = self.room.trial(zones, Returned(frozenset[int]().union(*(h.cpus for h in self.matched)), back))
        if failures or holder.reservation.policy != RESTRICTED:
            return pin, failures
        size, left = len(holder.cpus), len(holder.cpus_left)
        if (count := self.room.want.count) > left:
            evidence = Evidence(
                [Shortfall.of("pinnable CPUs", count, size, size - left, reference(holder.reservation))]
            )
            return None, [Failure("not-enough-cpus", NOT_ENOUGH, evidence, preemption_helps=True)]
        return self.room.trial(zones, Returned(holder.cpus_left, back, only=holder.zones_left))
