"""DeviceShare: whole and shared GPUs, RDMA and FPGA devices."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Refusal, Rejection, Unchecked
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.framework.scores import NodeScore, ScoreOutcome, scaled
from koordweb.engine.ledger.devices import Share
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins import node_numa_resource as numa
from koordweb.engine.plugins.device_share.allocator import DeviceAllocator, allocator_on, allocators
from koordweb.engine.plugins.device_share.demands import InvalidRequest
from koordweb.engine.plugins.device_share.request import NotModelled, Request, read_request, request_of
from koordweb.engine.plugins.device_share.stock import has_devices, holds_devices, is_partial
from koordweb.engine.plugins.device_share.supply import Refused
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.quantity import total

_ISOLATION = "koordinator.sh/gpu-isolation-provider"


def judge(state: CycleState) -> Iterator[Outcome]:
    try:
        request = read_request(state)
    except InvalidRequest as error:
        yield Rejection("invalid-device-request", str(error))
        return
    except NotModelled as gap:
        yield Unchecked(gap.message)
        return
    if request is None:
        return
    yield from state.gaps("Device")
    unshareable = list(_unshareable(state)) if request.gpus and request.gpus.is_shared_gpu else []
    yield from unshareable
    nodes, keyed = state.scope & ~union(refusal.nodes for refusal in unshareable), Keyed(request)
    zoned, admitted = numa.under_policy(state)
    yield from _unmodelled(state, request, zoned)
    # Filter leaves the devices to NUMA admission, where that has run.
    filtered = nodes & ~admitted if state.release.knows_gpu_topology else nodes
    failures = [
        (alike, allocator.in_filter()[1])
        for alike, allocator in allocators(state, keyed, filtered, by_tally=request.is_plain)
    ]
    nodes &= ~union(alike for alike, failed in failures if failed)
    if state.profile.arguments.devices.is_unaligned:
        zoned, nodes = 0, nodes if request.joint else nodes & ~filtered
    elif not request.joint:
        nodes = 0
    for alike, allocator in allocators(state, keyed, nodes):
        failures += _in_reserve(state, allocator, alike, zoned)
    yield from refusals(state, failures)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    if not (request := request_of(state)):
        return
    admitted = numa.under_policy(state)[1]

    def of(ledger: Ledger) -> int:
        position = state.cluster.positions[ledger.name]
        allocator, placement = allocator_on(state, request, position), numa.placement_on(state, position)
        chosen = placement.reservation
        if allocator is None or (chosen and not holds_devices(ledger, chosen)):
            return 0
        try:
            supplies = allocator.supplies(placement.zones if admitted >> position & 1 else None, chosen)
        except Refused:
            return 0
        return sum(
            request.value.score(s.share, total(c.amounts for c in s.visible), total(s.free[c.minor] for c in s.visible))
            for s in supplies
        )

    yield NodeScore(of, among=state.cluster.where(has_devices), normalise=scaled)


def shares_for(state: CycleState, position: int) -> list[Share]:
    """What a pod that passed would be allocated."""
    request = request_of(state)
    if not (allocator := request and allocator_on(state, request, position)):
        return []
    placement = numa.placement_on(state, position)
    return allocator.in_reserve(placement.device_zones, placement.reservation)[0]


def devices_on(state: CycleState, position: int) -> dict[str, list[int]] | None:
    """By type, the minors of the devices that a pod that passed would get. None if it gets none, or it is unknown."""
    minors: dict[str, list[int]] = {}
    if is_partial(state.cluster.by_position[position]):
        return None
    for kind, minor in sorted((share.type, share.minor) for share in shares_for(state, position)):
        minors.setdefault(kind, []).append(minor)
    return minors or None


def _in_reserve(
    state: CycleState, allocator: DeviceAllocator, nodes: NodeSet, zoned: NodeSet
) -> Iterator[tuple[NodeSet, list[Failure]]]:
    """Reserve ranks the devices anew, and may break a joint rule that Filter's pick kept."""
    varied = nodes & state.matching.nodes
    if nodes & zoned and any(allocator.in_reserve(zones, None)[1] for zones in (None, *allocator.hints().sets)):
        varied |= nodes & zoned
    yield nodes & ~varied & ~zoned, [f.in_reserve() for f in allocator.in_reserve(None, None)[1]]
    for alike, placement in numa.placements(state, varied):
        failures = [] if placement.failures else allocator.in_reserve(placement.device_zones, placement.reservation)[1]
        yield alike, [failure.in_reserve() for failure in failures]


def _unshareable(state: CycleState) -> Iterator[Refusal]:
    models = state.profile.arguments.devices.gpu_share_unsupported_models
    for vendor, model in sorted({(m.vendor, m.model) for m in models if state.release.knows_unshareable_gpus}):
        nodes = state.cluster.labelled({keys.NODE + "gpu-vendor": vendor, keys.NODE + "gpu-model": model})
        yield Refusal(nodes, "gpu-not-shareable", f'model "{model}" of vendor "{vendor}" does not support GPU Share')


def _unmodelled(state: CycleState, request: Request, zoned: NodeSet) -> Iterator[Unchecked]:
    cluster = state.cluster
    if request.gpus and request.gpus.is_shared_gpu and (provider := state.pod.metadata.labels.get(_ISOLATION)):
        yield Unchecked(
            Message("devices.isolation-provider"), cluster.everyone & ~cluster.labelled({_ISOLATION: provider})
        )
    partial = cluster.where(is_partial) & (zoned | cluster.where(_honours_partitions) if request.is_plain else -1)
    yield Unchecked(Message("devices.layout-not-kept"), partial, voids=True)


@reading("devices")
def _honours_partitions(ledger: Ledger) -> bool:
    return ledger.devices is not None and ledger.devices.layout.honours_partitions
