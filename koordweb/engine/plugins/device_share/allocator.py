"""One pod's devices on one node, as Filter, NUMA admission and Reserve each work them out afresh."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.devices import Share
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.ledger.zones import ZoneSet
from koordweb.engine.plugins.device_share.joint import pick_all
from koordweb.engine.plugins.device_share.request import Request
from koordweb.engine.plugins.device_share.stock import Stock, has_devices, holds_devices, stock_of, stocks, tallies
from koordweb.engine.plugins.device_share.supply import Refused, Supply
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet, first
from koordweb.kube.messages import Message

Allocation = tuple[list[Share], list[Failure]]
"""The shares that the pod would be given, or why it gets none."""


class ZoneHints(NamedTuple):
    """What a pod's devices say to NUMA admission."""

    resources: list[str]
    """The names under which they say it. None where they have no preference."""
    sets: list[ZoneSet]
    """Those in which the pod gets its devices, smallest first."""
    favoured: list[ZoneSet]
    """Those that give the same GPUs as all zones together."""
    failures: list[Failure]
    """Why the node is out under every policy."""


NO_PREFERENCE = ZoneHints([], [], [], [])


@dataclass(frozen=True)
class DeviceAllocator:
    request: Keyed[Request]
    stock: Stock
    """With all that the matched Reservations have left counted as free."""
    inside: tuple[tuple[str, Stock], ...] = ()
    """As seen from within each of those Reservations, by uid."""
    must_reserve: bool = False

    def in_filter(self, zones: ZoneSet | None = None) -> Allocation:
        """From one of the matched Reservations if that works; else from the node, unless the pod must use one."""
        failures: list[Failure] = []
        for _, stock in self.inside:
            shares, failed = _allocate(self.request, stock, zones, False)
            if not failed:
                return shares, []
            failures += [failure.inside_reservation() for failure in failed]
        return ([], failures) if failures and self.must_reserve else _allocate(self.request, self.stock, zones, False)

    def in_reserve(self, zones: ZoneSet | None, chosen: ReservationInfo | None) -> Allocation:
        own = _allocate(self.request, self.seen_from(chosen), zones, True)
        return _allocate(self.request, self.stock, zones, True) if own[1] else own

    def seen_from(self, reservation: ReservationInfo | None) -> Stock:
        return next((stock for uid, stock in self.inside if reservation and uid == reservation.uid), self.stock)

    def supplies(self, zones: ZoneSet | None = None, reservation: ReservationInfo | None = None) -> list[Supply]:
        """Those that Filter and Score look at. Raises Refused."""
        return _supplies(self.request.value, self.seen_from(reservation), zones, False)

    def hints(self) -> ZoneHints:
        return _hints(self)

    def across_zones(self) -> Message:
        """Why the pod's devices take more than one zone, where they do."""
        supplies = self.supplies()
        for supply in supplies:
            if max(Counter(card.zone for card in supply.serving).values(), default=0) < supply.count:
                return supply.apart("devices.apart-scope-NUMANode")
        return supplies[0].apart("devices.apart-zones")


def allocator_on(state: CycleState, request: Keyed[Request], position: int) -> DeviceAllocator | None:
    """None for a node on which devices are not looked at."""
    ledger, matching = state.cluster.by_position[position], state.matching
    if not has_devices(ledger):
        return None
    holders = [held for held in matching.matched.get(position, ()) if holds_devices(ledger, held)]
    inside = tuple((held.uid, stock_of(ledger, [held], held)) for held in holders if not matching.ignores)
    return DeviceAllocator(request, stock_of(ledger, holders), inside, matching.affinity is not None)


def allocators(
    state: CycleState, request: Keyed[Request], nodes: NodeSet, *, by_tally: bool = False
) -> Iterator[tuple[NodeSet, DeviceAllocator]]:
    """One for each set of like nodes. A node on which the pod matches a Reservation is like no other."""
    cluster, own = state.cluster, nodes & state.matching.nodes
    batches = [1 << position for position, _ in cluster.each(own)]
    for key, alike in cluster.groups(tallies if by_tally else stocks).items() if (others := nodes & ~own) else ():
        if isinstance(key, Stock) and (same := alike & others):
            yield same, DeviceAllocator(request, key)
        elif same := alike & others:
            batches.append(same)
    yield from ((batch, found) for batch in batches if (found := allocator_on(state, request, first(batch))))


def _supplies(request: Request, stock: Stock, zones: ZoneSet | None, is_reserve: bool) -> list[Supply]:
    has_whole_gpus = request.gpus is not None and not request.gpus.is_shared_gpu
    is_trusted = stock.layout.is_well_planned and (has_whole_gpus or not request.release.deals_joint_devices)
    demands = request.demands[:1] if request.joint and is_trusted and not is_reserve else request.demands
    return [Supply(request, demand, stock, zones, is_reserve) for demand in demands]


@lru_cache(maxsize=8192)
def _allocate(request: Keyed[Request], stock: Stock, zones: ZoneSet | None, is_reserve: bool) -> Allocation:
    try:
        return pick_all(request.value, _supplies(request.value, stock, zones, is_reserve)), []
    except Refused as refused:
        return [], [refused.failure]


@lru_cache(maxsize=4096)
def _hints(allocator: DeviceAllocator) -> ZoneHints:
    named, is_strict = allocator.stock.layout.zones, allocator.request.value.release.knows_gpu_topology
    try:
        supplies = allocator.supplies(tuple(named))
    except Refused as refused:
        return NO_PREFERENCE._replace(failures=[refused.failure] if is_strict and named else [])
    tried: dict[ZoneSet, Allocation] = {}
    for zones in (zones for size in range(len(named)) for zones in combinations(named, size + 1)):
        listed = ((supply, sum(card.zone in zones for card in supply.listed)) for supply in supplies)
        short = next((supply for supply, count in listed if count < supply.count and (count or not is_strict)), None)
        if short is None:
            tried[zones] = allocator.in_filter(zones)
        elif is_strict and len(zones) == len(named):
            tried[zones] = [], [short.shortage("Insufficient NUMA Scoped Devices", short.count).failure]
    if not tried:
        return NO_PREFERENCE
    sets = [zones for zones, (_, failures) in tried.items() if not failures]
    if not is_strict:
        return ZoneHints([name for supply in supplies for name in supply.share], sets, [], [])
    best, failures = tried[tuple(named)]
    favoured = [zones for zones in sets if _gpus(tried[zones][0]) == _gpus(best)]
    return ZoneHints([supply.type for supply in supplies], sets, favoured, failures)


def _gpus(shares: list[Share]) -> set[int]:
    return {share.minor for share in shares if share.type == "gpu"}
