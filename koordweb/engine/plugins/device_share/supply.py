"""A node's devices of one type, set against one demand: which could serve it, and why too few do."""

from collections.abc import Collection, Iterable
from functools import cached_property

from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.devices import ANY_ZONE, Card, Share
from koordweb.engine.ledger.zones import ZoneSet
from koordweb.engine.plugins.device_share.demands import Demand
from koordweb.engine.plugins.device_share.request import Request
from koordweb.engine.plugins.device_share.stock import Stock
from koordweb.kube.keys import GPU_MEMORY, GPU_MEMORY_RATIO
from koordweb.kube.messages import Amount, Message, Value
from koordweb.kube.quantity import Amounts

APART = "devices-apart"
"""The code for enough free devices that do not go together. The first fact then says how."""


class Refused(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Supply:
    def __init__(self, request: Request, demand: Demand, stock: Stock, zones: ZoneSet | None, is_scored: bool) -> None:
        """Raises Refused where the node lists nothing that could ever serve. Only Reserve scores the devices."""
        self.request, self.demand, self.zones, self.is_scored = request, demand, zones, is_scored
        self.layout, self.use, self.type = stock.layout, stock.use.value, demand.type
        self.listed, selector = self.layout.of_type(self.type), demand.hint.selector
        self.selected = [card for card in self.listed if selector is None or selector.matches(card.labels)]
        cards = zip(self.layout.cards, self.use.free, strict=True)
        self.free = {card.minor: free for card, free in cards if card.type == self.type and free is not None}
        self.count = len(self.selected) if demand.hint.allocate_strategy == "ApplyForAll" else demand.count
        self.share, self.too_few = demand.share, f"Insufficient {self.type} devices"
        if not self.listed or not self.count:
            fact = Message("devices.none-selected" if self.listed else "devices.none-listed", type=self.type)
            raise Refused(Failure("no-such-device", self.too_few, Evidence(facts=[fact])))
        if self.type == "gpu" and not request.release.knows_shared_gpus:
            if not any(card.amounts for card in self.listed):
                raise Refused(Failure("no-healthy-device", "no healthy GPU Devices"))
            self.share = _both_memories(self.share, max(card.amounts.get(GPU_MEMORY, 0) for card in self.listed))
            # Memory that comes to a whole number of this node's cards is spread over as many.
            whole, rest = divmod(self.share.get(GPU_MEMORY_RATIO, 0), 100)
            if whole > 1 and not rest:
                self.count, self.share = whole, {name: amount // whole for name, amount in self.share.items()}
        if demand.hint.vf_selector and not any(card.function_groups for card in self.listed):
            evidence = Evidence(facts=[Message("devices.no-functions", type=self.type)])
            raise Refused(Failure("no-such-device", f"Insufficient {self.type} VirtualFunctions", evidence))

    @cached_property
    def visible(self) -> list[Card]:
        """Those that the hint's selector, the chosen zones and a Restricted Reservation leave."""
        return [card for card in self.selected if card.minor in self.free and self._is_in_zones(card)]

    @cached_property
    def fitting(self) -> list[Card]:
        return [card for card in self.visible if card.amounts and self.has_room(card)]

    def has_room(self, card: Card) -> bool:
        """True of an unhealthy card too, since only the resources that a card lists are compared."""
        free = self.free[card.minor]
        return all(amount <= free.get(name, amount) for name, amount in self.share.items())

    def pick(self, count: int, near: Collection[str] = (), among: Iterable[Card] | None = None) -> list[Card]:
        """The best devices, those on the switches in `near` first. It takes one per switch if that is more."""
        ranked = self.visible if among is None else list(among)
        if self.is_scored:
            ranked = sorted(
                ranked, key=lambda card: -self.request.score(self.share, card.amounts, self.free[card.minor])
            )
        if own := {minor for kind, minor in self.use.own if kind == self.type}:
            ranked = sorted(ranked, key=lambda card: card.minor not in own)
        elif near:
            switches, deals = [card.switch for card in ranked], self.request.release.deals_joint_devices
            rounds = [switches[:at].count(s) * deals if s in near else len(ranked) for at, s in enumerate(switches)]
            ranked = [ranked[at] for at in sorted(range(len(ranked)), key=rounds.__getitem__)]
        picked = [card for card in ranked if self._serves(card)][: max(count, len(near))]
        if len(picked) < count:
            raise self.shortage(self.too_few, count)
        return picked

    def share_of(self, card: Card) -> Share:
        share = _both_memories(self.share, card.amounts.get(GPU_MEMORY, 0))
        return Share(self.type, card.minor, share, tuple(self._functions(card)[:1]))

    @cached_property
    def serving(self) -> list[Card]:
        """Those that could serve the pod, in whatever zone."""
        return [card for card in self.selected if card.minor in self.free and self._serves(card)]

    def apart(self, code: str, **values: Value) -> Message:
        """A sentence that begins with how many are free."""
        free = len(self.serving)
        devices = Message(f"devices.count-{self.type}", count=free)
        return Message(code, devices=devices, free=free, count=self.count, **values)

    def shortage(self, reason: str, count: int, *facts: Message) -> Refused:
        """`facts` tell why the free devices would not do, if there are enough of them."""
        if len(self.serving) < self.count:
            return Refused(Failure("insufficient-devices", reason, self._evidence(), preemption_helps=True))
        within = sum(map(self._is_in_zones, self.serving))
        if within < self.count:
            facts = (self.apart("devices.apart-outside-zones", within=within, zones=self.zones or ()),)
        facts = facts or (self.apart("devices.apart-one-per-switch", switches=count),)
        return Refused(Failure(APART, reason, Evidence(facts=facts), preemption_helps=True))

    def _evidence(self) -> Evidence:
        needs = [Amount(name, amount) for name, amount in sorted(self.share.items())]
        facts, listed = [Message("devices.each-needs", amounts=needs)], len(self.listed)
        lacks_function = self.demand.hint.vf_selector and sum(not self._functions(card) for card in self.selected)
        counts = {
            "devices.unhealthy": sum(not card.amounts for card in self.listed),
            "devices.not-selected": listed - len(self.selected),
            "devices.functions-taken": lacks_function or 0,
        }
        facts += [Message(code, count=count, listed=listed) for code, count in counts.items() if count]
        return Evidence(
            [Shortfall.of(f"{self.type} devices", self.count, listed, listed - len(self.serving))], facts=facts
        )

    def _is_in_zones(self, card: Card) -> bool:
        is_everywhere = card.zone == ANY_ZONE and self.request.release.knows_gpu_topology
        return self.zones is None or card.zone in self.zones or is_everywhere

    def _serves(self, card: Card) -> bool:
        has_function = self.demand.hint.vf_selector is None or bool(self._functions(card))
        return any(self.free[card.minor].values()) and self.has_room(card) and has_function

    def _functions(self, card: Card) -> list[str]:
        """The free virtual functions that the pod accepts. None for a pod that asks for none."""
        selector, taken = self.demand.hint.vf_selector, self.use.functions
        groups = (group for group in card.function_groups if selector and selector.matches(group.labels))
        return sorted(f.bus_id for group in groups for f in group.vfs if (self.type, card.minor, f.bus_id) not in taken)


def _both_memories(share: Amounts, card_bytes: int) -> Amounts:
    if not card_bytes:
        return share
    if GPU_MEMORY in share:
        return {GPU_MEMORY_RATIO: int(share[GPU_MEMORY] / card_bytes * 100)} | share
    return share | {GPU_MEMORY: share.get(GPU_MEMORY_RATIO, 0) * card_bytes // 100}
