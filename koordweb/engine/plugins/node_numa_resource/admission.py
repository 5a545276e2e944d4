"""NUMA admission: which set of zones, if any, a policy lets the pod have."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.framework.scores import allocation_score
from koordweb.engine.ledger.zones import BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE, ZoneSet, amplify
from koordweb.engine.plugins.device_share.allocator import NO_PREFERENCE, DeviceAllocator
from koordweb.engine.plugins.device_share.supply import APART
from koordweb.engine.plugins.node_numa_resource.reservations import Allocator
from koordweb.kube import keys
from koordweb.kube.messages import Message

MOST_ZONES = 8
"""Every subset of the zones is tried, so larger machines are left unchecked."""
_SAME_GPUS = 500
"""Outweighs any zone score."""


class _Vote(NamedTuple):
    """The sets of zones that one resource can do with, and those of them that it prefers."""

    resource: str
    sets: list[ZoneSet]
    preferred: list[ZoneSet]


class Admission:
    def __init__(self, allocator: Allocator, devices: DeviceAllocator | None) -> None:
        self.devices, self.for_devices = devices, devices.hints() if devices else NO_PREFERENCE
        self.allocator, self.room, self.want = allocator, allocator.room, allocator.room.want
        self.tries_first = allocator.state.release.tries_zones_for_hints
        self.totals, self.free = self.room.ledger.zones, allocator.visible_zones()
        self.all: ZoneSet = tuple(self.totals)
        self.asked = dict(self.want.requests)
        if self.want.count:
            self.asked[keys.CPU] = amplify(self.asked[keys.CPU], self.room.ledger.zone_ratio)
        self.hints = self._hints()
        self.votes = [
            _Vote(r, sets, sets if self.want.numa_policy == RESTRICTED_ZONES else _smallest(sets))
            for r, sets in self.hints.items()
        ]
        self.votes += [
            _Vote(r, self.for_devices.sets, _smallest(self.for_devices.sets)) for r in self.for_devices.resources
        ]

    def decide(self) -> tuple[ZoneSet | None, list[Failure]]:
        """The zones for the pod's trial, None where it needs no particular ones, and the failures."""
        policy = self.want.numa_policy
        if self.for_devices.failures:
            return None, [as_own(self.for_devices.failures)]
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
        if not failures and self.devices and (unmet := self.devices.in_filter(zones)[1]):
            failures = [replace(failure, preemption_helps=True) for failure in unmet]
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

    def _preferred_by_all(self) -> list[ZoneSet]:
        if not self.votes:
            return [self.all]
        common = set.intersection(*(set(vote.preferred) for vote in self.votes))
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
        overlaps = {self.all}
        for vote in (vote for vote in self.votes if vote.sets):
            overlaps = {tuple(z for z in zones if z in other) for zones in overlaps for other in vote.sets} - {()}
        best = min(sorted(overlaps), key=lambda zones: (len(zones), -self._score(zones)), default=self.all)
        return self.all if self.tries_first and any(best not in vote.sets for vote in self.votes) else best

    def _in_one_pass(self, candidates: list[ZoneSet]) -> ZoneSet:
        """The best, except that upstream lets a later set with a lower mask displace one that scored higher."""
        best, *others = (zones for zones in candidates if len(zones) == min(map(len, candidates)))
        for zones in others:
            if _mask(zones) < _mask(best) or self._score(zones) > self._score(best):
                best = zones
        return best

    def _score(self, zones: ZoneSet) -> int:
        """Each resource that can do with the set rates it: by default, by the cpu and memory that would be left."""
        strategy, figures = self.allocator.state.profile.arguments.numa.numa_scoring_strategy, []
        for r, weight in strategy.weights(keys.CPU, keys.MEMORY).items():
            size, free = (sum(of.get(zone, {}).get(r, 0) for zone in zones) for of in (self.totals, self.free))
            if r in (keys.CPU, keys.MEMORY) or self.asked.get(r):
                figures.append((weight, max(size, 0), size - free + self.asked.get(r, 0)))
        raters, score = sum(zones in sets for sets in self.hints.values()), allocation_score(strategy, figures)
        if not self.tries_first:
            return score if raters else 0
        return raters * score + _SAME_GPUS * len(self.for_devices.resources) * (zones in self.for_devices.favoured)

    def _refusal(self) -> list[Failure]:
        if self.tries_first and (hopeless := [r for r, hints in self.hints.items() if not hints]):
            return [self._failure("numa-zones-short", f"Unsatisfied NUMA {r}", [r], self.all) for r in hopeless]
        parts = sorted(f"{r} prefer [{_masks(preferred)}] among [{_masks(sets)}]" for r, sets, preferred in self.votes)
        single = self.want.numa_policy == SINGLE_ZONE
        reason = f"Unaligned NUMA Hint cause {(',' if single else ' & ').join(parts)}"
        roomiest = (max(self.all, key=lambda zone: self.free[zone].get(keys.CPU, 0)),)
        reason = reason if self.tries_first else "node(s) NUMA Topology affinity error"
        failure = self._failure("numa-unaligned", reason, list(self.hints), roomiest if single else self.all)
        return [self._with_devices(failure, self.devices) if self.devices and self.for_devices.resources else failure]

    def _with_devices(self, failure: Failure, devices: DeviceAllocator) -> Failure:
        """Tells the devices' part in a refusal, first of all where they alone would bring it about."""
        facts, sets = list(failure.evidence.facts), _smallest(self.for_devices.sets)
        if not sets:
            unmet = devices.in_filter(tuple(devices.stock.layout.zones))[1]
            return replace(as_own(unmet), reason=failure.reason) if unmet else failure
        facts.append(Message("numa.devices-fit", sets=[Message("numa.zones", zones=zones) for zones in sets]))
        if self.want.numa_policy == SINGLE_ZONE and len(sets[0]) > 1:
            return replace(failure, code=APART, evidence=Evidence(facts=[devices.across_zones(), *facts]))
        return replace(failure, evidence=Evidence(failure.evidence.amounts, facts=facts))

    def _failure(self, code: str, reason: str, resources: list[str], zones: ZoneSet) -> Failure:
        amounts, facts = list[Shortfall](), [Message("numa.policy", policy=self.want.numa_policy)]
        for resource in resources:
            has = {zone: free.get(resource, 0) for zone, free in self.free.items()}
            evidence = self.room.zone_evidence(resource, zones, sum(has[zone] for zone in zones), has)
            amounts += evidence.amounts
            facts += evidence.facts
        return Failure(code, reason, Evidence(amounts, facts=facts), preemption_helps=True)


def as_own(failures: list[Failure]) -> Failure:
    """The devices' failures as admission passes them on: in one reason, and never as unresolvable."""
    return replace(failures[0], reason=", ".join(failure.reason for failure in failures), preemption_helps=True)


def _smallest(sets: list[ZoneSet]) -> list[ZoneSet]:
    return [zones for zones in sets if len(zones) == len(sets[0])]


def _mask(zones: ZoneSet) -> int:
    return sum(1 << zone for zone in zones)


def _masks(hints: list[ZoneSet]) -> str:
    """Binary, with zone 0 rightmost, padded to an even width unless the mask is a power of four above 1."""
    padded = ((f"{mask:b}", mask == 1 or mask.bit_count() > 1) for mask in map(_mask, hints))
    return " ".join(bits.zfill(len(bits) + len(bits) % 2) if pads else bits for bits, pads in padded)
