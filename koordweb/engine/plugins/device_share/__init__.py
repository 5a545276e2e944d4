"""DeviceShare: whole and shared GPUs, RDMA and FPGA devices."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Refusal, Rejection, Unchecked
from koordweb.engine.framework.per_node import refusals
from koordweb.engine.ledger.devices import Share
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.plugins.device_share.demands import NPU_RESOURCES, Demand, InvalidRequest, demands
from koordweb.engine.plugins.device_share.stock import allocate, free_shares
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import first, union
from koordweb.kube import keys
from koordweb.kube.messages import Message

_HINTS = ("device-allocate-hint", "device-joint-allocate", "gpu-partition-spec")
_ISOLATION = "koordinator.sh/gpu-isolation-provider"


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, matching = state.cluster, state.matching
    if state.release.knows_shared_gpus and any(state.requests.get(name) for name in NPU_RESOURCES):
        yield Unchecked(Message("devices.npus"))
        return
    try:
        wanted = demands(state.requests, state.release)
    except InvalidRequest as error:
        yield Rejection("invalid-device-request", str(error))
        return
    if not wanted:
        return
    yield from state.gaps("Device")
    yield from _unmodelled(state, wanted)
    unshareable = list(_unshareable(state)) if any(demand.is_shared_gpu for demand in wanted) else []
    yield from unshareable
    open_nodes = state.scope & ~union(refusal.nodes for refusal in unshareable)
    alike = [nodes & open_nodes for nodes in cluster.groups(_stock).values()]
    # Nodes with the same free shares have the same answer, unless the pod owns a Reservation there.
    batches = [nodes & ~matching.nodes for nodes in alike]
    batches += [1 << position for position, _ in cluster.each(union(alike) & matching.nodes)]
    answers = (
        (
            nodes,
            allocate(state, wanted, cluster.by_position[first(nodes)], matching.matched.get(first(nodes), []))[1],
        )
        for nodes in batches
        if nodes
    )
    yield from refusals(state, answers)


def shares_for(state: CycleState, position: int, reservation: ReservationInfo | None) -> tuple[Share, ...]:
    """What a pod that passed would be allocated."""
    if "DeviceShare" not in state.profile.filters or any(name in state.requests for name in NPU_RESOURCES):
        return ()
    wanted, ledger = demands(state.requests, state.release), state.cluster.by_position[position]
    return tuple(allocate(state, wanted, ledger, [reservation] if reservation else [])[0]) if wanted else ()


def _stock(ledger: Ledger) -> list[Keyed[object]]:
    """Nothing for a node without a Device, which passes unless its pods carry allocations."""
    if ledger.devices is None:
        return [Keyed(None)] if any(pod.devices for pod in ledger.pods) else []
    cards = zip(ledger.devices.cards, free_shares(ledger), strict=True)
    described = sorted((card.type, sorted(card.amounts.items()), sorted(free.amounts.items())) for card, free in cards)
    return [Keyed((ledger.devices.gpus_have_topology, described))]


def _unshareable(state: CycleState) -> Iterator[Refusal]:
    models = state.profile.arguments.devices.gpu_share_unsupported_models
    for vendor, model in sorted({(m.vendor, m.model) for m in models if state.release.knows_unshareable_gpus}):
        nodes = state.cluster.labelled({keys.NODE + "gpu-vendor": vendor, keys.NODE + "gpu-model": model})
        yield Refusal(nodes, "gpu-not-shareable", f'model "{model}" of vendor "{vendor}" does not support GPU Share')


def _unmodelled(state: CycleState, wanted: list[Demand]) -> Iterator[Unchecked]:
    cluster, metadata = state.cluster, state.pod.metadata
    for hint in (hint for hint in _HINTS if keys.SCHEDULING + hint in metadata.annotations):
        # An allocation hint can change how many devices a request means.
        yield Unchecked(Message("devices.annotation", key=keys.SCHEDULING + hint), voids=hint == _HINTS[0])
    if any(demand.is_shared_gpu for demand in wanted) and (provider := metadata.labels.get(_ISOLATION)):
        others = cluster.everyone & ~cluster.labelled({_ISOLATION: provider})
        yield Unchecked(Message("devices.isolation-provider"), others)
    if any(demand.type == "gpu" and not demand.is_shared_gpu for demand in wanted) and state.release.knows_shared_gpus:
        yield Unchecked(Message("devices.partitions"), cluster.where(_is_partitioned))
    aligned = cluster.where(_has_devices)
    if keys.NUMA_TOPOLOGY_SPEC not in metadata.annotations:
        aligned &= cluster.where(_has_numa_policy)
    yield Unchecked(Message("devices.alignment"), aligned)


def _has_devices(ledger: Ledger) -> bool:
    return ledger.devices is not None


def _is_partitioned(ledger: Ledger) -> bool:
    return ledger.devices is not None and ledger.devices.honours_partitions


def _has_numa_policy(ledger: Ledger) -> bool:
    return bool(ledger.numa_policy)
