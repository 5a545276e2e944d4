"""The CPUs and zone amounts of one node, and whether a pod can be given its share of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.cpus import FULL_CORES, SPREAD, CpuLedger, Pin
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.zones import Zones, ZoneSet, amplify
from koordweb.kube import cpulist, keys
from koordweb.kube.messages import Amount, Message
from koordweb.kube.quantity import Amounts, add_into

Allocation = tuple[Pin | None, list[Failure]]
"""What the pod would be given, or why it gets nothing."""
NOT_ENOUGH = "not enough cpus available to satisfy request"


@dataclass(frozen=True)
class Want:
    """What a pod asks of one kind of node."""

    requests: Amounts
    count: int
    """The CPUs to pin. Zero for a pod that is not pinned."""
    required: str
    """The bind policy that has to be met, if any."""
    preferred: str
    numa_policy: str
    exclusive: bool


@dataclass(frozen=True)
class Returned:
    """What Reservations give back for one test."""

    cpus: frozenset[int] = frozenset()
    zones: Zones = field(default_factory=dict)
    only: Zones = field(default_factory=dict)
    """Stands in for what the zones have free."""


def sum_zones(parts: Iterable[Zones], sign: int = 1) -> Zones:
    result: Zones = {}
    for part in parts:
        for zone, amounts in part.items():
            add_into(result.setdefault(zone, {}), amounts, sign)
    return result


def too_few_cpus(sets: CpuLedger, count: int, usable: int) -> Evidence:
    lists = {
        "kubelet": sets.sources.kubelet,
        "kubelet-pods": sets.sources.kubelet_pods,
        "reservation": sets.sources.reservation,
        "system-qos": sets.sources.system_qos,
        "pods": sets.pinned,
    }
    size = len(sets.machine.cpus)
    facts = [Message(f"numa.held-by-{holder}", cpus=cpu_list) for holder, cpu_list in lists.items() if cpu_list]
    return Evidence([Shortfall.of("pinnable CPUs", count, size, size - usable)], facts=facts)


class Room:
    def __init__(self, ledger: Ledger, want: Want) -> None:
        self.ledger, self.want = ledger, want
        self.pins = ledger.pins if ledger.cpus else []
        self._listed = Counter(cpu for pin in self.pins for cpu in pin.cpus)
        self._usable: dict[frozenset[int], frozenset[int]] = {}
        self.used = sum_zones(pin.zones for pin in self.pins)
        for zone, used in self.used.items() if ledger.zone_ratio > 1 else ():
            pinned = 1000 * len(self.in_zone(zone).intersection(self._listed))
            add_into(used, {keys.CPU: amplify(pinned, ledger.zone_ratio) - pinned})

    def in_zone(self, zone: int) -> frozenset[int]:
        return self.ledger.cpus.machine.in_zone(zone) if self.ledger.cpus else frozenset()

    def usable(self, returned: frozenset[int]) -> frozenset[int]:
        """A returned CPU is free unless it is reserved, or a second object lists it."""
        sets = self.ledger.cpus
        if sets and returned not in self._usable:
            taken = {cpu for cpu, count in self._listed.items() if count > (cpu in returned)}
            free = sets.machine.cpus - cpulist.parse_or_empty(sets.reserved) - taken
            self._usable[returned] = sets.machine.usable(free, self.want.required)
        return self._usable.get(returned, frozenset())

    def zone_free(self, returned: Returned) -> Zones:
        free = {zone: dict(amounts) for zone, amounts in returned.only.items()}
        for zone, totals in {} if free else self.ledger.zones.items():
            used, back = self.used.get(zone, {}), returned.zones.get(zone, {})
            free[zone] = {
                r: max(0, v - max(0, used.get(r, 0) - back.get(r, 0)))
                for r, v in (dict.fromkeys(used, 0) | totals).items()
            }
        for zone, amounts in free.items() if self.want.required else ():
            if amounts.get(keys.CPU):
                amounts[keys.CPU] = min(amounts[keys.CPU], 1000 * len(self.usable(returned.cpus) & self.in_zone(zone)))
        return free

    def trial(self, zones: ZoneSet | None, returned: Returned) -> Allocation:
        """With no zones, only CPUs are counted."""
        shares, failures = self._divide(zones, self.zone_free(returned)) if zones else ({}, [])
        if failures or not self.want.count or self.ledger.cpus is None:
            return (None if failures else Pin("", shares)), failures
        usable, picked = self.usable(returned.cpus), list[int]()
        wanted = [(usable & self.in_zone(z), share.get(keys.CPU, 0) // 1000) for z, share in shares.items()]
        for among, count in wanted or [(usable, self.want.count)]:
            picked += self._pick(among, returned.cpus)[:count]
        if len(picked) != self.want.count:
            evidence = too_few_cpus(self.ledger.cpus, self.want.count, len(picked))
            return None, [Failure("not-enough-cpus", NOT_ENOUGH, evidence, preemption_helps=True)]
        return Pin(cpulist.render(picked), shares), []

    def _pick(self, among: frozenset[int], first: frozenset[int]) -> list[int]:
        """In the order of taking: a Reservation's own CPUs, then core by core, or one from each core to spread."""
        assert self.ledger.cpus is not None, "only a node with a topology pins CPUs"
        cores = sorted((sorted(core.cpus & among) for core in self.ledger.cpus.machine.cores), key=len, reverse=True)
        spreads = (self.want.required or self.want.preferred) == SPREAD
        ranked = (
            (cpu not in first, thread * spreads, i, cpu) for i, c in enumerate(cores) for thread, cpu in enumerate(c)
        )
        return [entry[-1] for entry in sorted(ranked)]

    def _divide(self, zones: ZoneSet, free: Zones) -> tuple[Zones, list[Failure]]:
        """Each zone in turn supplies an equal part of what is still needed, or all that it has."""
        shares: Zones = {}
        failures = []
        for resource, asked in sorted(self.want.requests.items()):
            if not any(resource in amounts for amounts in free.values()):
                continue
            has = {zone: amounts.get(resource, 0) for zone, amounts in free.items()}
            remaining, unit = asked, self._unit(resource)
            for index, zone in enumerate(_in_turn(zones, has)):
                if given := min(has.get(zone, 0), remaining // unit // (len(zones) - index) * unit):
                    shares.setdefault(zone, {})[resource] = given
                    remaining -= given
            if remaining:
                evidence = self.zone_evidence(resource, zones, asked - remaining, has)
                reason = f"Insufficient NUMA {resource}"
                failures.append(Failure("numa-zones-short", reason, evidence, preemption_helps=True))
        return shares, failures

    def zone_evidence(self, resource: str, zones: ZoneSet, offered: int, has: dict[int, int]) -> Evidence:
        size, asked = (
            sum(self.ledger.zones.get(zone, {}).get(resource, 0) for zone in zones),
            self.want.requests[resource],
        )
        fact = Message(
            "numa.free-by-zone", resource=resource, amounts=[Amount(resource, free) for free in has.values()]
        )
        return Evidence([Shortfall.of(resource, asked, size, size - offered)] if offered < asked else [], facts=[fact])

    def _unit(self, resource: str) -> int:
        if resource != keys.CPU or not self.want.count or self.ledger.cpus is None:
            return 1
        return 1000 * (self.ledger.cpus.machine.threads_per_core if self.want.required == FULL_CORES else 1)


def _in_turn(zones: ZoneSet, has: dict[int, int]) -> list[int]:
    """Meant to be least free first. Upstream compares the zones numbered like the positions, not those in them."""
    order = list(zones)
    for end in range(1, len(order)):
        position = end
        while position and has.get(position, 0) < has.get(position - 1, 0):
            order[position - 1 : position + 1] = order[position], order[position - 1]
            position -= 1
    return order
