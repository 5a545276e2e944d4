"""A node's CPUs by socket, NUMA node, core and thread, each with whatever holds it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from koordweb.engine.ledger.cpus import cpu_ledger, pinned_cpus
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.pod_info import reserve_pod
from koordweb.kube import annotations, cpulist
from koordweb.kube.messages import Reference
from koordweb.kube.reservations import Reservation

_PINNED = ("kubelet-pod", "pod", "hold")
_STILL_SHARED = {"kubelet", "hold", "system-qos-shared"}
"""koordlet leaves their CPUs in the shared pool."""


class Holder(msgspec.Struct):
    kind: str
    """`kubelet`, `reservation` (the node's), `system-qos`, `system-qos-shared`, `kubelet-pod`, `pod` or `hold` (a
    Reservation's)."""
    cpus: str
    object: Reference | None = None


class Cpu(msgspec.Struct):
    id: int
    holders: list[str]
    """Their kinds. Empty for a CPU that nothing holds."""
    contested: bool
    """Pinned although it is reserved, or pinned to two pods."""


class ZoneMap(msgspec.Struct):
    socket: int
    zone: int
    cores: list[list[Cpu]]


class CpuMap(msgspec.Struct):
    zones: list[ZoneMap]
    holders: list[Holder]
    shared: str | None
    """The pool that koordlet runs unpinned pods on. Null when pods could not be read."""
    contested: str
    reservations_known: bool
    """Whether `holders` has every Reservation that holds CPUs."""


def cpu_map(source: NodeObjects) -> CpuMap | None:
    """From koordlet's topology, as the scheduler sees it. None without one."""
    ledger = cpu_ledger(source.topology)
    if ledger is None or source.topology is None:
        return None
    system = annotations.system_qos(source.topology.metadata.annotations)
    lists = {
        "kubelet": ledger.sources.kubelet,
        "reservation": ledger.sources.reservation,
        "system-qos": ledger.sources.system_qos,
        "system-qos-shared": "" if system.exclusive else cpulist.render(cpulist.parse_or_empty(system.cpuset)),
        "kubelet-pod": ledger.sources.kubelet_pods,
    }
    holders = [*(Holder(kind, cpus) for kind, cpus in lists.items() if cpus), *_pinned(source)]
    by_cpu: dict[int, list[str]] = defaultdict(list)
    for holder in holders:
        for cpu in cpulist.parse_or_empty(holder.cpus):
            by_cpu[cpu].append(holder.kind)
    contested = {cpu for cpu, kinds in by_cpu.items() if _is_contested(kinds)}
    zones: dict[tuple[int, int], list[list[Cpu]]] = defaultdict(list)
    for core in ledger.machine.cores:
        threads = [Cpu(cpu, list(dict.fromkeys(by_cpu.get(cpu, ()))), cpu in contested) for cpu in sorted(core.cpus)]
        zones[core.socket, core.zone].append(threads)
    shared = (cpu for cpu in ledger.machine.cpus if _STILL_SHARED.issuperset(by_cpu.get(cpu, ())))
    return CpuMap(
        zones=[ZoneMap(*place, cores) for place, cores in sorted(zones.items())],
        holders=holders,
        shared=None if "Pod" in source.gaps else cpulist.render(shared),
        contested=cpulist.render(contested),
        reservations_known="Reservation" not in source.gaps,
    )


def _pinned(source: NodeObjects) -> Iterator[Holder]:
    holding = (found for found in source.objects.of(Reservation) if found.phase in ("Available", "Waiting"))
    for reservation in holding:
        if cpus := pinned_cpus(reserve_pod(reservation).metadata):
            yield Holder("hold", cpulist.render(cpus), Reference("Reservation", reservation.name))
    for pod in source.pods:
        if cpus := pinned_cpus(pod.metadata):
            yield Holder("pod", cpulist.render(cpus), Reference("Pod", pod.name, pod.namespace))


def _is_contested(kinds: list[str]) -> bool:
    """A pod on its Reservation's CPUs is as intended, and so are two reserves of the same CPU."""
    counts = Counter(kinds)
    reserved = any(counts[kind] for kind in ("kubelet", "reservation", "system-qos"))
    return (reserved and any(counts[kind] for kind in _PINNED)) or counts["pod"] + counts["kubelet-pod"] > 1
