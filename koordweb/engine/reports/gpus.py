"""What pods take of a node's GPUs, under every resource name for the same cards."""

from collections import defaultdict
from contextlib import suppress

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS, InvalidRequest, demands
from koordweb.kube.keys import GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED
from koordweb.kube.quantity import Amounts, add_into, total

NAMES = frozenset((*WHOLE_CARDS, GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED))


def gpus_taken(holders: list[PodInfo], ledger: Ledger, release: Release) -> Amounts:
    """A Reservation and the pods inside it count once. A card that is partly taken is no longer a whole one."""
    offered = ledger.allocatable
    if not any(offered.get(name) for name in NAMES):
        return {}
    cards = {
        card.minor: card.amounts for card in (ledger.devices.cards if ledger.devices else ()) if card.type == "gpu"
    }
    size = max((card.get(GPU_MEMORY, 0) for card in cards.values()), default=0)
    size = size or 100 * offered.get(GPU_MEMORY, 0) // max(1, offered.get(GPU_MEMORY_RATIO, 0))
    reserved = {(h.reservation_uid, s.minor) for h in holders if h.is_reserve_pod for s in h.devices if s.type == "gpu"}
    reservations = {holder.reservation_uid for holder in holders if holder.is_reserve_pod}
    by_minor: dict[int, Amounts] = defaultdict(dict)
    unplaced: list[Amounts] = []
    for holder in holders:
        shares = [share for share in holder.devices if share.type == "gpu"]
        for share in shares:
            # An unhealthy card has left the node's allocatable already.
            if cards.get(share.minor, True) and (holder.assigned_to, share.minor) not in reserved:
                add_into(by_minor[share.minor], share.amounts)
        if not shares and holder.assigned_to not in reservations and not NAMES.isdisjoint(holder.requests):
            # Another scheduler placed it, and wrote down no card.
            with suppress(InvalidRequest):
                asked = demands(holder.requests, release)
                unplaced += [{r: n * d.count for r, n in d.share.items()} for d in asked if d.type == "gpu"]
    placed = [_complete(share, cards.get(minor, {}).get(GPU_MEMORY, size)) for minor, share in by_minor.items()]
    rest = total(_complete(share, size) for share in unplaced)
    taken = total((*placed, rest))
    vendors = [name for name in WHOLE_CARDS if offered.get(name)]
    whole = len(placed) + -(-rest.get(GPU, 0) // 100)
    return taken | ({vendors[0]: whole} if len(vendors) == 1 else {})


def _complete(share: Amounts, card_bytes: int) -> Amounts:
    memory = share.get(GPU_MEMORY, share.get(GPU_MEMORY_RATIO, 0) * card_bytes // 100)
    ratio = share.get(GPU_MEMORY_RATIO, 100 * memory // card_bytes if card_bytes else 0)
    # Every request needs memory, so a card that has none left has nothing else to give either.
    spent = ratio // 100 * 100
    core = max(share.get(GPU_CORE, 0), spent)
    return {GPU_MEMORY: memory, GPU_MEMORY_RATIO: ratio, GPU_CORE: core, GPU: max(core, ratio), GPU_SHARED: spent}
