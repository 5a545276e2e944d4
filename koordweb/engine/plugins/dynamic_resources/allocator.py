"""The devices that a pod's claims select, and the search for a free set of them on one node."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from koordweb.engine.plugins.dynamic_resources import cel
from koordweb.kube.dra import AllocatedDevice, Attribute, ResourceSlice, SliceDevice, SliceSpec
from koordweb.kube.messages import Message

MOST_DEVICES = 32
"""In one claim. The scheduler gives up on a pod that needs more."""
_MOST_TRIES = 2000


class Unsure(Exception):
    """No node can be judged, since the scheduler may end the whole attempt with an error."""

    def __init__(self, why: Message) -> None:
        self.why = why


class Ask(NamedTuple):
    """A request, or one of its alternatives."""

    claim: int
    name: str
    device_class: str
    selectors: tuple[str, ...]
    """The class's, and then its own."""
    number: int | None
    """None asks for all that are selected."""
    shared: tuple[tuple[int, int, str], ...]
    """Attributes in which its devices must agree with others, each after the claim and constraint that say so."""


Demand = tuple[tuple[Ask, ...], ...]
"""Every request of the claims that are not allocated yet, each as its alternatives, the preferred one first."""


class Candidate(NamedTuple):
    id: str
    source: SliceSpec
    device: SliceDevice
    selected_by: frozenset[Ask]

    @property
    def allocated(self) -> AllocatedDevice:
        return AllocatedDevice(self.source.driver, self.source.pool.name, self.device.name)

    def attribute(self, name: str) -> Attribute | None:
        attributes = self.device.attributes
        return attributes.get(name) or attributes.get(name.removeprefix(f"{self.source.driver}/"))


Picks = list[tuple[Ask, tuple[Candidate, ...]]]


@dataclass
class Stock:
    """The candidates within a node's reach."""

    demand: Demand
    candidates: list[Candidate] = field(default_factory=list)
    doubt: Message | None = None
    ids: frozenset[str] = frozenset()

    def add(self, candidates: list[Candidate], doubt: Message | None) -> None:
        self.candidates += candidates
        self.ids |= {candidate.id for candidate in candidates}
        self.doubt = self.doubt or doubt

    def allocate(self, in_use: dict[str, int]) -> Picks | Message | None:
        """None where the claims cannot be allocated, and a message where that cannot be told."""
        return self.doubt or self._search(self.demand, in_use.keys() & self.ids, {}, iter(range(_MOST_TRIES)))

    def selected(self, ask: Ask) -> list[Candidate]:
        return [candidate for candidate in self.candidates if ask in candidate.selected_by]

    def _search(
        self, demand: Demand, taken: set[str], agreed: dict[object, Attribute | None], tries: Iterator[int]
    ) -> Picks | None:
        """The first solution in the order of the devices, which is the one that the scheduler takes."""
        if not demand:
            return []
        if sum(min(ask.number or 1 for ask in request) for request in demand) > len(self.ids - taken):
            return None
        if not all(any(next(self._choices(ask, taken, agreed), None) for ask in request) for request in demand[1:]):
            return None
        for ask in demand[0]:
            for chosen in self._choices(ask, taken, agreed):
                if next(tries, None) is None or len(chosen) > MOST_DEVICES:
                    raise Unsure(Message("dra.too-many"))
                values: dict[object, Attribute | None] = {key: chosen[0].attribute(key[2]) for key in ask.shared}
                rest = self._search(demand[1:], taken | {c.id for c in chosen}, agreed | values, tries)
                if rest is not None:
                    return [(ask, chosen), *rest]
        return None

    def _choices(
        self, ask: Ask, taken: set[str], agreed: dict[object, Attribute | None]
    ) -> Iterator[tuple[Candidate, ...]]:
        selected, alike = self.selected(ask), defaultdict(list)
        for candidate in (candidate for candidate in selected if candidate.id not in taken):
            values = tuple(candidate.attribute(key[2]) for key in ask.shared)
            if all(value and agreed.get(key, value) == value for key, value in zip(ask.shared, values, strict=True)):
                alike[values].append(candidate)
        for group in alike.values():
            yield from combinations(group, ask.number or len(selected))


class Catalogue:
    """All slices as one demand sees them. Meant for `Objects.index`, so that selectors run once for each device."""

    def __init__(self, slices: list[ResourceSlice], demand: Demand) -> None:
        self.demand, self.doubt = demand, None
        self.local: dict[str, Stock] = {}
        """By node, of the slices that name one."""
        self.shared: list[tuple[SliceSpec, Stock]] = []
        self._homes: dict[str, str] = {}
        self._last: tuple[dict[str, int], dict[str, Picks | Message | None]] | None = None
        pools = defaultdict(list)
        for found in slices:
            pools[found.spec.driver, found.spec.pool.name].append(found.spec)
        try:
            for _, specs in sorted(pools.items()):
                newest = max(spec.pool.generation for spec in specs)
                self._add_pool([spec for spec in specs if spec.pool.generation == newest])
        except Unsure as unsure:
            self.doubt = unsure.why

    def allocate_locally(self, in_use: dict[str, int]) -> dict[str, Picks | Message | None]:
        """By node, from its own devices alone. From one replica to the next, only one node's answer changes."""
        last = self._last
        changed = filter(None, map(self._homes.get, in_use.keys() ^ last[0].keys())) if last else self.local
        found = (last[1] if last else {}) | {name: self.local[name].allocate(in_use) for name in set(changed)}
        self._last = in_use, found
        return found

    def _add_pool(self, specs: list[SliceSpec]) -> None:
        asks, names = [ask for request in self.demand for ask in request], [d.name for s in specs for d in s.devices]
        driver, pool, unsettled = specs[0].driver, specs[0].pool, None
        if len(specs) != pool.resource_slice_count or len(names) != len(set(names)):
            unsettled = Message("dra.pool-unsettled", driver=driver, pool=pool.name)
            if len(names) != len(set(names)) or not all(ask.number for ask in asks):
                raise Unsure(unsettled)
        for spec in specs:
            found = [candidate for device in spec.devices if (candidate := _candidate(spec, device, asks))]
            unusual = (Message("dra.alpha-device", device=c.id) for c in found if _is_alpha(spec, c.device))
            if found or unsettled:
                stock = Stock(self.demand)
                if spec.node_name:
                    stock = self.local.setdefault(spec.node_name, stock)
                    self._homes.update((candidate.id, spec.node_name) for candidate in found)
                else:
                    self.shared.append((spec, stock))
                stock.add(found, next(unusual, unsettled))


def _candidate(spec: SliceSpec, device: SliceDevice, asks: list[Ask]) -> Candidate | None:
    name, scope = AllocatedDevice(spec.driver, spec.pool.name, device.name).id, cel.variables(spec.driver, device)

    def selects(expression: str) -> bool:
        try:
            return cel.selects(expression, scope)
        except cel.Unsupported:
            raise Unsure(Message("dra.selector-unsupported", selector=expression)) from None
        except cel.Failed:
            raise Unsure(Message("dra.selector-fails", selector=expression, device=name)) from None

    selected_by = frozenset(ask for ask in asks if all(map(selects, ask.selectors)))
    return Candidate(name, spec, device, selected_by) if selected_by else None


def _is_alpha(spec: SliceSpec, device: SliceDevice) -> bool:
    has_own_nodes = not (spec.node_name or spec.node_selector or spec.all_nodes)
    features = (device.taints, device.consumes_counters, device.binding_conditions, device.allow_multiple_allocations)
    return has_own_nodes or any(features)
