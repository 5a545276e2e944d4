"""What a cluster's free GPUs are good for: the largest job that could start, and how much its usual pods cannot use."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from koordweb.engine.config.releases import Release
from koordweb.engine.explain.pending import waiting
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS
from koordweb.engine.reports.gpus import (
    GpuCard,
    NodeGpus,
    asked_of_cards,
    gpu_cards,
    gpu_model,
    has_gpus,
    node_gpus,
    together,
)
from koordweb.engine.scheduling.cycle import PREFILTERS_ONLY, Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, members, union
from koordweb.kube import keys
from koordweb.kube.meta import ObjectMeta, Unreadable
from koordweb.kube.pods import Container, Pod, PodSpec, Resources
from koordweb.kube.quantity import Amounts
from koordweb.kube.selectors import Toleration

_COMMONEST = 100
_HOLDERS = ("Pod", "Reservation")


class PodSize(NamedTuple):
    cards: int
    percent: int
    """Of each card."""
    millicores: int
    memory_bytes: int


class UsualPod(msgspec.Struct):
    gpus: float
    millicores: int
    memory_bytes: int
    pods: int
    """How many of this size run or wait."""


class Job(msgspec.Struct):
    """Pods of whole GPUs, one to a node. They ask for nothing else, and tolerate the taints that set a pool apart."""

    gpus_each: int
    pods: int | None
    """How many nodes the scheduler would let one onto. Null where that could be checked on none that has the cards."""


class GpuGroup(NodeGpus, frozen=True):
    pool: str | None = None
    nodes: int = 0
    jobs: list[Job] = []
    """One for each size that some node takes, largest first."""
    unusable: float | None = None
    """The free GPUs that a usual pod cannot use. Null where no pod asks for any, or `free` is unknown."""


class GpuRoom(msgspec.Struct):
    total: GpuGroup
    pool_label: str | None
    groups: list[GpuGroup]
    """By model and pool, largest first."""
    usual_pods: list[UsualPod]
    """The commonest sizes among the pods that ask for GPUs."""


class NodeCards(msgspec.Struct):
    name: str
    model: str | None
    cards: list[GpuCard]


class _Free(NamedTuple):
    """All that is read of a node's cards, so that like nodes are worked out once."""

    gpus: NodeGpus
    percents: tuple[int, ...]


def gpu_room(cluster: ClusterState, pool_label: str = "") -> GpuRoom:
    """Without `pool_label`, pools go by the label that looks most like one's name."""
    everyone = cluster.where(has_gpus)
    alike = cluster.groups(_free, cluster.installation.scheduler.release)
    by_position = {position: free.gpus for free, nodes in alike.items() for position in members(nodes)}
    unknown, sizes = _unknown(cluster), cluster.index(_usual_sizes)
    unusable, takers = cluster.index(_unusable), cluster.index(_placeable).items()
    pool_label = pool_label or likely_pool_label(ledger.labels for _, ledger in cluster.each(everyone))

    def group(nodes: NodeSet, pool: str | None) -> GpuGroup:
        positions = list(members(nodes))
        sums = together([by_position[position] for position in positions])
        if nodes & unknown:
            return GpuGroup(**asdict(sums.unknown()), pool=pool, nodes=len(positions))
        jobs = [Job(n, (nodes & sure).bit_count() or None) for n, (sure, maybe) in takers if nodes & (sure | maybe)]
        lost = round(sum(unusable[position] for position in positions) / 100, 2) if sizes else None
        return GpuGroup(**asdict(sums), pool=pool, nodes=len(positions), jobs=jobs, unusable=lost)

    models = cluster.groups(_model)
    pools = cluster.by_label(pool_label) if pool_label else {None: everyone}
    groups = [group(both, pool) for pool, own in pools.items() for nodes in models.values() if (both := nodes & own)]
    groups.sort(key=lambda found: (-found.cards, found.model or "", found.pool or ""))
    usual = [UsualPod(s.cards * s.percent / 100, s.millicores, s.memory_bytes, count) for s, count in sizes.items()]
    return GpuRoom(group(everyone, None), pool_label or None, groups, usual)


def cards_on(cluster: ClusterState, names: Iterable[str]) -> Iterator[NodeCards]:
    """In the order given, without the nodes that have gone."""
    unknown = _unknown(cluster)
    for name in (name for name in names if name in cluster.positions):
        ledger = cluster.ledger(name)
        cards = gpu_cards(ledger, cluster.installation.scheduler.release)
        if unknown >> cluster.positions[name] & 1:
            cards = [replace(card, taken_percent=None) for card in cards]
        yield NodeCards(name, gpu_model(ledger), cards)


def _unknown(cluster: ClusterState) -> NodeSet:
    """The nodes on which something that may hold a card could not be read."""
    if any(kind in cluster.installation.unread for kind in _HOLDERS):
        return cluster.everyone
    return cluster.named(bad.node for bad in cluster.objects.of(Unreadable) if bad.kind in _HOLDERS)


def _free(ledger: Ledger, release: Release) -> Iterator[_Free]:
    cards = gpu_cards(ledger, release)
    if gpus := node_gpus(ledger, cards):
        yield _Free(gpus, tuple(sorted(card.free_percent for card in cards if card.free_percent)))


def _model(ledger: Ledger) -> list[str | None]:
    return [gpu_model(ledger)] if has_gpus(ledger) else []


def likely_pool_label(nodes: Iterable[dict[str, str]]) -> str:
    """Clouds and Karpenter call theirs nodepool, agentpool or nodegroup. Failing those, the type of machine will do."""
    counts = Counter(key for labels in nodes for key in labels)
    endings = ("pool", "nodepool-id", "nodegroup", "instance-type")
    found = ((rank, -n, key) for key, n in counts.items() for rank, end in enumerate(endings) if key.endswith(end))
    return min(found, default=(0, 0, ""))[2]


def _usual_sizes(cluster: ClusterState) -> dict[PodSize, int]:
    release = cluster.installation.scheduler.release
    counts = Counter(dict(cluster.totals(_sizes_on, release).items()))
    card_bytes = max(cluster.groups(_card_bytes), default=0)
    for pod in (subject for subject in waiting(cluster) if isinstance(subject, Pod)):
        counts.update(_size(scheduler_requests(pod, release.upstream), release, card_bytes))
    return dict(sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0]))[:_COMMONEST])


def _card_bytes(ledger: Ledger) -> list[int]:
    return [card.amounts.get(keys.GPU_MEMORY, 0) for card in ledger.devices.cards] if ledger.devices else []


def _sizes_on(ledger: Ledger, release: Release) -> Iterator[tuple[PodSize, int]]:
    card_bytes = max(_card_bytes(ledger), default=0)
    for pod in (pod for pod in ledger.pods if not pod.is_reserve_pod) if has_gpus(ledger) else ():
        yield from ((size, 1) for size in _size(pod.requests, release, card_bytes))


def _size(requests: Amounts, release: Release, card_bytes: int) -> list[PodSize]:
    cards, percent = asked_of_cards(requests, release, card_bytes)
    return [PodSize(cards, percent, requests.get(keys.CPU, 0), requests.get(keys.MEMORY, 0))] if percent else []


def _unusable(cluster: ClusterState) -> dict[int, float]:
    """By position, the percent of a card that a pod drawn from the usual ones could not use, on average.

    The measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023. A pod that does not fit on a node
    can use none of what is free there. One that does can use every card that has room for its share.
    """
    sizes, closed = cluster.index(_usual_sizes), cluster.where(_is_closed)
    by_demand = defaultdict(list)
    for size, count in sizes.items():
        by_demand[size.cards, size.percent].append((size.millicores, size.memory_bytes, count))
    pods, found = sum(sizes.values()) or 1, {}
    for free, nodes in cluster.groups(_free, cluster.installation.scheduler.release).items():
        served = [
            (sum(roomy), others)
            for (cards, percent), others in by_demand.items()
            if len(roomy := [left for left in free.percents if left >= percent]) >= cards
        ]
        for position, ledger in cluster.each(nodes):
            cpu, memory = (max(0, ledger.free(resource)) for resource in (keys.CPU, keys.MEMORY))
            usable = sum(room * n for room, others in served for c, m, n in others if c <= cpu and m <= memory)
            is_open = not closed >> position & 1 and ledger.free(keys.PODS) > 0
            found[position] = sum(free.percents) - is_open * usable / pods
    return found


def _is_closed(ledger: Ledger) -> bool:
    """Cordoned, or tainted by Kubernetes for its condition."""
    conditions = (taint for taint in ledger.taints if taint.key.startswith("node.kubernetes.io/"))
    return ledger.unschedulable or any(taint.effect != "PreferNoSchedule" for taint in conditions)


def _placeable(cluster: ClusterState) -> dict[int, tuple[NodeSet, NodeSet]]:
    """By number of whole GPUs, most first: the nodes that take such a pod, and those that may."""
    by_whole: dict[int, NodeSet] = defaultdict(int)
    for free, nodes in cluster.groups(_free, cluster.installation.scheduler.release).items():
        by_whole[free.percents.count(100)] |= nodes & ~cluster.where(_is_closed)
    sizes = range(max(by_whole, default=0), 0, -1)
    return {size: _tried(cluster, size, union(n for whole, n in by_whole.items() if whole >= size)) for size in sizes}


def _tried(cluster: ClusterState, cards: int, nodes: NodeSet) -> tuple[NodeSet, NodeSet]:
    profiles = cluster.installation.profiles.values()
    if (profile := min(profiles, key=lambda profile: not profile.is_koordinator, default=None)) is None:
        return 0, nodes
    fitting = doubted = 0
    percents = ((keys.GPU_CORE, keys.GPU_MEMORY_RATIO), (keys.GPU,))
    for asked in (*({name: cards} for name in WHOLE_CARDS), *(dict.fromkeys(names, 100 * cards) for names in percents)):
        if scope := nodes & ~fitting & cluster.where(_offers, next(iter(asked))):
            container = Container(resources=Resources(requests={name: str(n) for name, n in asked.items()}))
            spec = PodSpec(containers=[container], tolerations=[Toleration(operator="Exists")])
            state = CycleState(Pod(ObjectMeta(name="job"), spec), cluster, profile, scope)
            cycle = run_cycle(state, skip=PREFILTERS_ONLY, effort=Effort.HURRIED)
            fitting, doubted = fitting | cycle.fitting, doubted | cycle.passed & cycle.doubted
    return fitting, doubted


def _offers(ledger: Ledger, resource: str) -> bool:
    return ledger.allocatable.get(resource, 0) > 0
