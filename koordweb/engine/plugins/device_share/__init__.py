"""DeviceShare: whole and shared GPUs, RDMA and FPGA devices."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Outcome, Refusal, Rejection, Unchecked
from koordweb.engine.framework.per_node import refusals
from koordweb.engine.ledger.devices import Share
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import Hold
from koordweb.engine.plugins.device_share.demands import NPU_RESOURCES, Demand, InvalidRequest, demands
from koordweb.engine.plugins.device_share.stock import allocate, free_shares
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import first, union
from koordweb.kube import keys

_HINTS = ("device-allocate-hint", "device-joint-allocate", "gpu-partition-spec")
_ISOLATION = "koordinator.sh/gpu-isolation-provider"


def judge(attempt: Attempt) -> Iterator[Outcome]:
    snapshot, matching = attempt.snapshot, attempt.matching
    if attempt.release.knows_shared_gpus and any(attempt.requests.get(name) for name in NPU_RESOURCES):
        yield Unchecked("It asks for NPUs, whose allocation is not modelled.")
        return
    try:
        wanted = demands(attempt.requests, attempt.release)
    except InvalidRequest as error:
        yield Rejection("invalid-device-request", str(error))
        return
    if not wanted:
        return
    yield from attempt.gaps("Device")
    yield from _unmodelled(attempt, wanted)
    unshareable = list(_unshareable(attempt)) if any(demand.is_shared_gpu for demand in wanted) else []
    yield from unshareable
    open_nodes = attempt.scope & ~union(refusal.nodes for refusal in unshareable)
    alike = [nodes & open_nodes for nodes in snapshot.groups(_stock).values()]
    # Nodes with the same free shares have the same answer, unless the pod owns a Reservation there.
    batches = [nodes & ~matching.nodes for nodes in alike]
    batches += [1 << position for position, _ in snapshot.each(union(alike) & matching.nodes)]
    answers = (
        (
            nodes,
            allocate(attempt, wanted, snapshot.by_position[first(nodes)], matching.matched.get(first(nodes), []))[1],
        )
        for nodes in batches
        if nodes
    )
    yield from refusals(attempt, answers)


def shares_for(attempt: Attempt, position: int, hold: Hold | None) -> tuple[Share, ...]:
    """What a pod that passed would be allocated."""
    if "DeviceShare" not in attempt.profile.filters or any(name in attempt.requests for name in NPU_RESOURCES):
        return ()
    wanted, ledger = demands(attempt.requests, attempt.release), attempt.snapshot.by_position[position]
    return tuple(allocate(attempt, wanted, ledger, [hold] if hold else [])[0]) if wanted else ()


def _stock(ledger: Ledger) -> list[Keyed[object]]:
    """Nothing for a node without a Device, which passes unless its pods carry allocations."""
    if ledger.devices is None:
        return [Keyed(None)] if any(pod.devices for pod in ledger.residents) else []
    cards = zip(ledger.devices.cards, free_shares(ledger), strict=True)
    described = sorted((card.type, sorted(card.amounts.items()), sorted(free.amounts.items())) for card, free in cards)
    return [Keyed((ledger.devices.gpus_have_topology, described))]


def _unshareable(attempt: Attempt) -> Iterator[Refusal]:
    models = attempt.profile.arguments.devices.gpu_share_unsupported_models
    for vendor, model in sorted({(m.vendor, m.model) for m in models if attempt.release.knows_unshareable_gpus}):
        nodes = attempt.snapshot.labelled({keys.NODE + "gpu-vendor": vendor, keys.NODE + "gpu-model": model})
        yield Refusal(nodes, "gpu-not-shareable", f'model "{model}" of vendor "{vendor}" does not support GPU Share')


def _unmodelled(attempt: Attempt, wanted: list[Demand]) -> Iterator[Unchecked]:
    snapshot, metadata = attempt.snapshot, attempt.pod.metadata
    for hint in (hint for hint in _HINTS if keys.SCHEDULING + hint in metadata.annotations):
        # An allocation hint can change how many devices a request means.
        yield Unchecked(f"Its annotation {keys.SCHEDULING}{hint} is not modelled.", voids=hint == _HINTS[0])
    if any(demand.is_shared_gpu for demand in wanted) and (provider := metadata.labels.get(_ISOLATION)):
        others = snapshot.everyone & ~snapshot.labelled({_ISOLATION: provider})
        yield Unchecked("It names a GPU isolation provider that the node lacks, which is not modelled.", others)
    if (
        any(demand.type == "gpu" and not demand.is_shared_gpu for demand in wanted)
        and attempt.release.knows_shared_gpus
    ):
        yield Unchecked("GPU partitions are not modelled, and the node enforces them.", snapshot.where(_is_partitioned))
    aligned = snapshot.where(_has_devices)
    if keys.NUMA_TOPOLOGY_SPEC not in metadata.annotations:
        aligned &= snapshot.where(_has_numa_policy)
    yield Unchecked("Aligning devices with NUMA zones is not modelled, and a NUMA policy applies.", aligned)


def _has_devices(ledger: Ledger) -> bool:
    return ledger.devices is not None


def _is_partitioned(ledger: Ledger) -> bool:
    return ledger.devices is not None and ledger.devices.honours_partitions


def _has_numa_policy(ledger: Ledger) -> bool:
    return bool(ledger.numa_policy)
