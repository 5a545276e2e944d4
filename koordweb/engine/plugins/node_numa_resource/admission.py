"""NUMA admission: which set of zones, if any, a policy lets the pod have."""

from dataclasses import replace
from itertools import combinations

from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.zones import BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE, amplify
from koordweb.engine.plugins.node_numa_resource.reservations import Allocator
from koordweb.engine.plugins.node_numa_resource.room import ZoneSet
from koordweb.kube import keys
from koordweb.kube.messages import Message

MOST_ZONES = 8
"""Every subset of the zones is tried, so larger machines are left unchecked."""


class Admission:
    def __init__(self, allocator: Allocator) -> None:
        self.allocator, self.room, self.want = allocator, allocator.room, allocator.room.want
        self.tries_first = allocator.state.release.tries_zones_for_hints
        self.totals, self.free = self.room.ledger.zones, allocator.visible_zones()
        self.all: ZoneSet = tuple(self.totals)
        self.asked = dict(self.want.requests)
        if self.want.count:
            self.asked[keys.CPU] = amplify(self.asked[keys.CPU], self.room.ledger.zone_ratio)
        self.hints = self._hints()

    def decide(self) -> tuple[ZoneSet | None, list[Failure]]:
        """The zones for the pod's trial, None where it needs no particular ones, and the failures."""
        policy = self.want.numa_policy
        common = [zones for zones in self._preferred_by_all() if not self._is_barred(zones)]
        if common:
            zones: ZoneSet | None = self._in_one_pass(common)
        elif policy == BEST_EFFORT:
            zones = self._compromise()
        else:
            return None, self._refusal()
        if policy == SINGLE_ZONE and zones == self.all:
            zones = None
        failures = self.allocator.in_filter(zones)[1]
        if len(failures) > 1 and not self.tries_first:
            amounts = [amount for failure in failures for amount in failure.evidence.amounts]
            failures = [replace(failures[0], reason=", ".join(f.reason for f in failures), evidence=Evidence(amounts))]
        return zones, failures

    def _hints(self) -> dict[str, list[ZoneSet]]:
        listed = sorted(r for r in self.asked if any(r in amounts for amounts in self.totals.values()))
        subsets = [zones for size in range(len(self.all)) for zones in combinations(self.all, size + 1)]
        if self.tries_first:
            passing = [zones for zones in subsets if listed and not self.allocator.in_filter(zones)[1]]
            return {r: [zones for zones in passing if self._none_empty(zones, r)] for r in listed}
        memories = [r for r in self.asked if r == keys.MEMORY or r.startswith("hugepages-")]
        return {
            r: [
                zones for zones in subsets if all(self._adds_up(zones, o) for o in (memories if r in memories else [r]))
            ]
            for r in listed
        }

    def _none_empty(self, zones: ZoneSet, resource: str) -> bool:
        return all(self.free[zone].get(resource, 0) for zone in zones)

    def _adds_up(self, zones: ZoneSet, resource: str) -> bool:
        free = sum(self.free[zone].get(resource, 0) for zone in zones)
        return free >= self.asked[resource] and self._none_empty(zones, resource)

    def _preferred(self, hints: list[ZoneSet]) -> list[ZoneSet]:
        return [zones for zones in hints if self.want.numa_policy == RESTRICTED_ZONES or len(zones) == len(hints[0])]

    def _preferred_by_all(self) -> list[ZoneSet]:
        if not self.hints:
            return [self.all]
        common = set.intersection(*(set(self._preferred(hints)) for hints in self.hints.values()))
        return sorted(zones for zones in common if self.want.numa_policy != SINGLE_ZONE or len(zones) == 1)

    def _is_barred(self, zones: ZoneSet) -> bool:
        """A pod that wants exclusivity keeps single-zone and multi-zone cpusets apart."""
        if not self.want.exclusive:
            return False
        spans = [{zone for zone in self.all if pin.cpus & self.room.in_zone(zone)} for pin in self.room.pins]
        shared = {zone for span in spans if len(span) > 1 for zone in span}
        single = {zone for span in spans for zone in span} - shared
        return not (shared if len(zones) == 1 else single).isdisjoint(zones)

    def _compromise(self) -> ZoneSet:
        """BestEffort's choice when the resources prefer no set in common."""
        if self.tries_first:
            agreed = set.intersection(*map(set, self.hints.values())) if self.hints else set()
            return self._best(sorted(agreed)) if agreed else self.all
        overlaps = {self.all}
        for hints in filter(None, self.hints.values()):
            overlaps = {tuple(z for z in zones if z in other) for zones in overlaps for other in hints} - {()}
        return self._best(sorted(overlaps)) if overlaps else self.all

    def _in_one_pass(self, candidates: list[ZoneSet]) -> ZoneSet:
        """The best, except that upstream lets a later set with a lower mask displace one that scored higher."""
        best, *others = (zones for zones in candidates if len(zones) == min(map(len, candidates)))
        for zones in others:
            if _mask(zones) < _mask(best) or self._score(zones) > self._score(best):
                best = zones
        return best

    def _best(self, candidates: list[ZoneSet]) -> ZoneSet:
        return min(candidates, key=lambda zones: (len(zones), -self._score(zones)))

    def _score(self, zones: ZoneSet) -> int:
        """The percentage of cpu and memory that the pod would leave free."""
        if not any(zones in hints for hints in self.hints.values()):
            return 0
        percents = [
            100 * max(0, sum(self.free[zone].get(r, 0) for zone in zones) - self.asked.get(r, 0)) // size
            for r in (keys.CPU, keys.MEMORY)
            if (size := sum(self.totals[zone].get(r, 0) for zone in zones)) > 0
        ]
        return sum(percents) // max(len(percents), 1)

    def _refusal(self) -> list[Failure]:
        if self.tries_first and (hopeless := [r for r, hints in self.hints.items() if not hints]):
            return [self._failure("numa-zones-short", f"Unsatisfied NUMA {r}", [r], self.all) for r in hopeless]
        parts = sorted(f"{r} prefer [{_masks(self._preferred(h))}] among [{_masks(h)}]" for r, h in self.hints.items())
        single = self.want.numa_policy == SINGLE_ZONE
        reason = f"Unaligned NUMA Hint cause {(',' if single else ' & ').join(parts)}"
        roomiest = (max(self.all, key=lambda zone: self.free[zone].get(keys.CPU, 0)),)
        reason = reason if self.tries_first else "node(s) NUMA Topology affinity error"
        return [self._failure("numa-unaligned", reason, list(self.hints), roomiest if single else self.all)]

    def _failure(self, code: str, reason: str, resources: list[str], zones: ZoneSet) -> Failure:
        amounts, facts = list[Shortfall](), [Message("numa.policy", policy=self.want.numa_policy)]
        for resource in resources:
            has = {zone: free.get(resource, 0) for zone, free in self.free.items()}
            evidence = self.room.zone_evidence(resource, zones, sum(has[zone] for zone in zones), has)
            amounts += evidence.amounts
            facts += evidence.facts
        return Failure(code, reason, Evidence(amounts, facts=facts), preemption_helps=True)


def _mask(zones: ZoneSet) -> int:
    return sum(1 << zone for zone in zones)


def _masks(hints: list[ZoneSet]) -> str:
    """Binary, with zone 0 rightmost, padded to an even width unless the mask is a power of four above 1."""
    padded = ((f"{mask:b}", mask == 1 or mask.bit_count() > 1) for mask in map(_mask, hints))
    return " ".join(bits.zfill(len(bits) + len(bits) % 2) if pads else bits for bits, pads in padded)
