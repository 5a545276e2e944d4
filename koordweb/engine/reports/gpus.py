"""A node's GPUs: who holds each card, and what pods take under every resource name for the same cards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS, Demand, InvalidRequest, demands
from koordweb.kube.keys import GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED, NODE
from koordweb.kube.messages import Reference
from koordweb.kube.quantity import Amounts, add_into, total

NAMES = frozenset((*WHOLE_CARDS, GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED))
_MODEL_LABELS = (NODE + "gpu-model", "nvidia.com/gpu.product")
_MOST_CARDS = 256
"""Of a node that has no Device, and so only says how many it has."""


class GpuHolder(msgspec.Struct):
    object: Reference
    percent: int
    """Of the card."""


class GpuCard(msgspec.Struct):
    minor: int | None
    """Null where a holder was placed by another scheduler, which does not record the card that it got."""
    healthy: bool
    taken_percent: int | None
    """Of its compute or its memory, whichever is more. Null if it is unhealthy, or its holders were not read."""
    holders: list[GpuHolder]

    @property
    def free_percent(self) -> int:
        return 0 if self.taken_percent is None else 100 - self.taken_percent


class NodeGpus(msgspec.Struct, frozen=True, gc=False):
    """The cards of a node, or of several."""

    model: str | None
    """Null where no label gives it, or there are several."""
    cards: int
    """The healthy ones."""
    unhealthy: int
    free: float | None
    """In cards, with the unused parts of shared ones."""
    free_cards: int | None
    """Those of which nobody holds any part."""

    def unknown(self) -> "NodeGpus":
        return msgspec.structs.replace(self, free=None, free_cards=None)

    @property
    def taken(self) -> float | None:
        return None if self.free is None else round(self.cards - self.free, 2)


def has_gpus(ledger: Ledger) -> bool:
    return bool(_listed(ledger) or _offered(ledger))


def gpu_model(ledger: Ledger) -> str | None:
    return next(filter(None, map(ledger.labels.get, _MODEL_LABELS)), None)


def gpu_cards(ledger: Ledger, release: Release) -> list[GpuCard]:
    listed = _listed(ledger)
    health = {minor: bool(amounts) for minor, amounts in listed.items()} or dict.fromkeys(range(_offered(ledger)), True)
    if not health:
        return []
    size, cards = _card_bytes(ledger), {minor: GpuCard(minor, healthy, 0, []) for minor, healthy in health.items()}
    for holder in ledger.pods:
        for share in (share for share in holder.devices if share.type == "gpu" and share.minor in cards):
            percent = _complete(share.amounts, listed.get(share.minor, {}).get(GPU_MEMORY, size))[GPU]
            cards[share.minor].holders.append(GpuHolder(holder.reference, percent))
    placed = _placed(ledger.pods, ledger)
    for minor, card in cards.items():
        card.taken_percent = min(100, placed.get(minor, {}).get(GPU, 0)) if card.healthy else None
    for holder in _unrecorded(ledger.pods):
        count, percent = asked_of_cards(holder.requests, release, size)
        # The fullest that have room, as `gpus_taken` counts whole cards.
        usable = (card for card in cards.values() if card.free_percent)
        for card in sorted(usable, key=lambda card: (card.free_percent < percent, card.free_percent))[:count]:
            card.minor, card.taken_percent = None, min(100, 100 - card.free_percent + percent)
            card.holders.append(GpuHolder(holder.reference, percent))
    return list(cards.values())


def node_gpus(ledger: Ledger, cards: list[GpuCard]) -> NodeGpus | None:
    healthy, free = sum(card.healthy for card in cards), [card.free_percent for card in cards]
    return (
        NodeGpus(gpu_model(ledger), healthy, len(cards) - healthy, sum(free) / 100, free.count(100)) if cards else None
    )


def together(nodes: Sequence[NodeGpus]) -> NodeGpus:
    """A sum with an unknown part is itself unknown."""
    models, sums = {node.model for node in nodes}, list[Any]()
    for name in NodeGpus.__struct_fields__[1:]:
        parts = [getattr(node, name) for node in nodes]
        sums.append(None if None in parts else round(sum(parts), 2))
    return NodeGpus(models.pop() if len(models) == 1 else None, *sums)


def asked_of_cards(requests: Amounts, release: Release, card_bytes: int) -> tuple[int, int]:
    """How many cards, and what percent of each."""
    demand = _demand(requests, release)
    return (demand.count, min(100, _complete(demand.share, card_bytes)[GPU])) if demand else (0, 0)


def gpus_taken(holders: list[PodInfo], ledger: Ledger, release: Release) -> Amounts:
    """A Reservation and the pods inside it count once. A card that is partly taken is no longer a whole one."""
    offered = ledger.allocatable
    if not any(offered.get(name) for name in NAMES):
        return {}
    placed, size = _placed(holders, ledger).values(), _card_bytes(ledger)
    asked = filter(None, (_demand(holder.requests, release) for holder in _unrecorded(holders)))
    rest = total(_complete({name: n * demand.count for name, n in demand.share.items()}, size) for demand in asked)
    vendors = [name for name in WHOLE_CARDS if offered.get(name)]
    whole = len(placed) + -(-rest.get(GPU, 0) // 100)
    return total((*placed, rest)) | ({vendors[0]: whole} if len(vendors) == 1 else {})


def _listed(ledger: Ledger) -> dict[int, Amounts]:
    return {card.minor: card.amounts for card in ledger.devices.layout.of_type("gpu")} if ledger.devices else {}


def _offered(ledger: Ledger) -> int:
    offered = ledger.allocatable
    percent = max(offered.get(name, 0) for name in (GPU, GPU_CORE, GPU_MEMORY_RATIO))
    return min(_MOST_CARDS, max(0, percent // 100, sum(offered.get(name, 0) for name in WHOLE_CARDS)))


def _card_bytes(ledger: Ledger) -> int:
    size, offered = max((card.get(GPU_MEMORY, 0) for card in _listed(ledger).values()), default=0), ledger.allocatable
    return size or 100 * offered.get(GPU_MEMORY, 0) // max(1, offered.get(GPU_MEMORY_RATIO, 0))


def _placed(holders: list[PodInfo], ledger: Ledger) -> dict[int, Amounts]:
    """By minor, what is on record as taken."""
    cards, size = _listed(ledger), _card_bytes(ledger)
    reserved = {(h.reservation_uid, s.minor) for h in holders if h.is_reserve_pod for s in h.devices if s.type == "gpu"}
    by_minor: dict[int, Amounts] = defaultdict(dict)
    for holder in holders:
        for share in (share for share in holder.devices if share.type == "gpu"):
            # An unhealthy card has left the node's allocatable already.
            if cards.get(share.minor, True) and (holder.assigned_to, share.minor) not in reserved:
                add_into(by_minor[share.minor], share.amounts)
    return {minor: _complete(share, cards.get(minor, {}).get(GPU_MEMORY, size)) for minor, share in by_minor.items()}


def _unrecorded(holders: list[PodInfo]) -> Iterator[PodInfo]:
    """Another scheduler placed them, and wrote down no card."""
    reservations = {holder.reservation_uid for holder in holders if holder.is_reserve_pod}
    asking = (h for h in holders if not NAMES.isdisjoint(h.requests) and h.assigned_to not in reservations)
    return (holder for holder in asking if all(share.type != "gpu" for share in holder.devices))


def _demand(requests: Amounts, release: Release) -> Demand | None:
    with suppress(InvalidRequest):
        if not NAMES.isdisjoint(requests):
            return next((demand for demand in demands(requests, release) if demand.type == "gpu"), None)
    return None


def _complete(share: Amounts, card_bytes: int) -> Amounts:
    memory = share.get(GPU_MEMORY, share.get(GPU_MEMORY_RATIO, 0) * card_bytes // 100)
    ratio = share.get(GPU_MEMORY_RATIO, 100 * memory // card_bytes if card_bytes else 0)
    # Every request needs memory, so a card that has none left has nothing else to give either.
    spent = ratio // 100 * 100
    core = max(share.get(GPU_CORE, 0), spent)
    return {GPU_MEMORY: memory, GPU_MEMORY_RATIO: ratio, GPU_CORE: core, GPU: max(core, ratio), GPU_SHARED: spent}
