"""Which GPUs a pod gets: a partition if one is free, else the tightest scope of the topology, else any."""

from koordweb.engine.framework.outcomes import Evidence
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.devices import Card
from koordweb.engine.plugins.device_share.supply import Refused, Supply
from koordweb.kube.devices import Partition, PartitionSpec
from koordweb.kube.messages import Message
from koordweb.kube.quantity import nanos

_WORTH_BY_SIZE = {8: 10_000, 4: 100, 2: 1}
_DEPTHS = {"NUMANode": 1, "PCIe": 2, "Device": 3}


def pick_gpus(supply: Supply) -> list[Card] | None:
    """None where there is neither partition nor tree to follow."""
    visible = {card.minor: card for card in supply.visible}
    used = {minor for minor, card in visible.items() if supply.free[minor] != card.amounts}
    used |= set(supply.use.busy_gpus) - visible.keys()
    if not supply.demand.is_shared_gpu:
        try:
            if minors := _partition(supply, used).minors:
                return [visible[minor] for minor in minors]
        except Refused:
            if supply.layout.honours_partitions or supply.request.partition:
                raise
    return _by_topology(supply, used)


def _partition(supply: Supply, used: set[int]) -> Partition:
    table, count, spec = supply.layout.partitions, supply.count, supply.request.partition or PartitionSpec()
    if table is None:
        raise _unsupported("node(s) missing GPU Partition Table", Message("devices.no-partitions"))
    if not table.get(count):
        sizes = sorted(size for size, sets in table.items() if sets)
        fact = (
            Message("devices.partition-sizes", count=count, sizes=sizes) if sizes else Message("devices.no-partitions")
        )
        raise _unsupported("node(s) Unsupported number of GPU requests", fact)
    unused = {card.minor for card in supply.visible if card.amounts} - used
    free = [partition for partition in table[count] if unused.issuperset(partition.minors)]
    fast = [partition for partition in free if _is_fast_enough(partition, spec)]
    allowed = _lowest(table[count] if spec.allocate_policy == "Restricted" else fast)
    if feasible := [partition for partition in fast if partition in allowed]:
        return max(feasible, key=lambda partition: _intact(table, count, used.union(partition.minors)))
    why = "restricted" if fast else "slow" if free else "unlinked" if count > 1 else "unlisted"
    sets = [Message("devices.partition", minors=partition.minors) for partition in table[count]]
    raise supply.shortage(
        "Insufficient Partitioned GPU Devices",
        count,
        supply.apart(f"devices.apart-{why}", bandwidth=str(spec.ring_bus_bandwidth)),
        Message("devices.free-gpus", minors=[card.minor for card in supply.serving]),
        Message("devices.partitions", count=count, sets=sets),
    )


def _is_fast_enough(partition: Partition, spec: PartitionSpec) -> bool:
    has, needs = partition.ring_bus_bandwidth, spec.ring_bus_bandwidth
    return needs is None or (has is not None and nanos(has) >= nanos(needs))


def _lowest(partitions: list[Partition]) -> list[Partition]:
    """The scheduler reads the lowest score first, although its API says that higher is better."""
    lowest = min((partition.allocation_score for partition in partitions), default=0)
    return [partition for partition in partitions if partition.allocation_score == lowest]


def _intact(table: dict[int, list[Partition]], count: int, used: set[int]) -> int:
    """What the partitions that stay whole are worth."""
    return sum(
        worth * partition.allocation_score
        for size, worth in _WORTH_BY_SIZE.items()
        for partition in _lowest(table.get(size, []))
        if size >= count and used.isdisjoint(partition.minors)
    )


def _by_topology(supply: Supply, used: set[int]) -> list[Card] | None:
    """None where the topology has no say."""
    required, count, is_shared = supply.demand.hint.required_topology_scope, supply.count, supply.demand.is_shared_gpu
    if not supply.layout.has_gpu_tree or (is_shared and count > 1):
        if required and supply.layout.has_gpu_tree:
            raise _unsupported("node(s) Unsupported Multi-Shared GPU", Message("devices.multi-shared"))
        if required:
            raise _unsupported("node(s) missing GPU Device Topology Tree", Message("devices.no-tree"))
        return None
    busy = {_path(card)[:depth] for card in supply.listed if card.minor in used for depth in range(3)}
    for depth in range(2, _DEPTHS.get(required, 0) - 1, -1):
        scopes: dict[tuple[int | str, ...], list[Card]] = {}
        for card in supply.fitting:
            scopes.setdefault(_path(card)[:depth], []).append(card)
        options = []
        for path, cards in sorted(scopes.items()):
            score, chosen = _shared_card(supply, cards) if is_shared else (0, cards[:count])
            if len(chosen) == count:
                options.append(((sum(path[:end] in busy for end in range(depth + 1)), score), chosen))
        if options:
            return max(options, key=lambda option: option[0])[1]
    if not required:
        raise supply.shortage("Insufficient GPU Devices", count)
    fact = supply.apart(f"devices.apart-scope-{required if required in _DEPTHS else 'NUMANode'}")
    raise supply.shortage(
        "Insufficient Topology Scoped GPU Devices",
        count,
        fact,
        Message("devices.free-gpus", minors=[card.minor for card in supply.serving]),
    )


def _path(card: Card) -> tuple[int, str]:
    return card.zone or 0, card.switch or ""


def _shared_card(supply: Supply, cards: list[Card]) -> tuple[int, list[Card]]:
    if not supply.request.release.scores_shared_gpus:
        return 0, cards[-1:]
    # Upstream passes what is free as the capacity, and the capacity as what is free.
    scores = [supply.is_scored * supply.request.score(supply.share, supply.free[c.minor], c.amounts) for c in cards]
    return max(scores), [cards[scores.index(max(scores))]]


def _unsupported(reason: str, fact: Message) -> Refused:
    return Refused(Failure("gpu-layout-unsupported", reason, Evidence(facts=[fact])))
