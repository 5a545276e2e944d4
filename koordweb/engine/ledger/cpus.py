"""A node's CPU sets as the scheduler sees them, which is through koordlet's NodeResourceTopology alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import CpuTopology, KubeletCpuPolicy, PodCpuAllocation, ResourceSpec, ResourceStatus
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.nodes import NodeResourceTopology

FULL_CORES, SPREAD = "FullPCPUs", "SpreadByPCPUs"


class Core(msgspec.Struct, frozen=True, gc=False):
    socket: int
    zone: int
    cpus: frozenset[int]


class Machine(msgspec.Struct, frozen=True, gc=False):
    cores: tuple[Core, ...]
    cpus: frozenset[int]

    @property
    def threads_per_core(self) -> int:
        return len(self.cpus) // len(self.cores)

    def usable(self, free: frozenset[int], required_policy: str) -> frozenset[int]:
        """The free CPUs that a pod could be given under a required bind policy."""
        by_core = (core.cpus & free for core in self.cores)
        if required_policy == FULL_CORES:
            threads = self.threads_per_core
            return frozenset().union(*(cpus for cpus in by_core if len(cpus) == threads))
        if required_policy == SPREAD:
            return frozenset(min(cpus) for cpus in by_core if cpus)
        return free


@lru_cache(maxsize=256)
def machine(topology_json: str) -> Machine | None:
    """Nodes of one type share one Machine."""
    topology = gojson.decode_or_none(topology_json, CpuTopology)
    if not topology or not topology.detail:
        return None
    details = {cpu.id: cpu for cpu in topology.detail}
    threads: dict[tuple[int, int], set[int]] = defaultdict(set)
    for cpu in details.values():
        threads[cpu.socket, cpu.core].add(cpu.id)
    cores = (Core(socket, details[min(ids)].node, frozenset(ids)) for (socket, _), ids in sorted(threads.items()))
    return Machine(tuple(cores), frozenset(details))


class ReservedCpus(msgspec.Struct, gc=False):
    """The sources overlap: the scheduler withholds their union."""

    kubelet: str
    kubelet_pods: str
    reservation: str
    system_qos: str


class CpuLedger(msgspec.Struct, gc=False):
    topology_json: str
    sources: ReservedCpus
    reserved: str
    pinned: str
    """Given to pods and Reservations by koord-scheduler."""
    free: str
    usable_counts: dict[str, int]
    """How many CPUs a pod could be given, by required bind policy."""

    @property
    def machine(self) -> Machine:
        found = machine(self.topology_json)
        assert found is not None, "a CpuLedger is built only from a valid topology"
        return found


def kubelet_policy(topology: NodeResourceTopology | None) -> KubeletCpuPolicy:
    text = topology.metadata.annotations.get(keys.KUBELET_CPU_POLICY) if topology else None
    return gojson.decode_or_none(text, KubeletCpuPolicy) or KubeletCpuPolicy()


def pinned_cpus(holder: ObjectMeta) -> frozenset[int]:
    """A malformed status, spec or list makes the scheduler pass over the object."""
    status = gojson.decode_or_none(holder.annotations.get(keys.RESOURCE_STATUS), ResourceStatus)
    spec = holder.annotations.get(keys.RESOURCE_SPEC)
    if status is None or (spec is not None and gojson.decode_or_none(spec, ResourceSpec) is None):
        return frozenset()
    return cpulist.parse_or_empty(status.cpuset)


def cpu_ledger(topology: NodeResourceTopology | None, holders: Iterable[ObjectMeta]) -> CpuLedger | None:
    reported = topology.metadata.annotations if topology else {}
    found = machine(reported.get(keys.CPU_TOPOLOGY, ""))
    if found is None:
        return None
    allocations = gojson.decode_or_none(reported.get(keys.POD_CPU_ALLOCS), list[PodCpuAllocation]) or []
    system = annotations.system_qos(reported)
    sources = (
        cpulist.parse_or_empty(kubelet_policy(topology).reserved_cpus),
        frozenset[int]().union(
            *(cpulist.parse_or_empty(a.cpuset) for a in allocations if a.managed_by_kubelet and a.uid)
        ),
        cpulist.parse_or_empty(annotations.node_reservation(reported).reserved_cpus),
        cpulist.parse_or_empty(system.cpuset if system.exclusive else ""),
    )
    reserved = frozenset[int]().union(*sources)
    pinned = frozenset[int]().union(*map(pinned_cpus, holders))
    free = found.cpus - reserved - pinned
    return CpuLedger(
        topology_json=reported[keys.CPU_TOPOLOGY],
        sources=ReservedCpus(*map(cpulist.render, sources)),
        reserved=cpulist.render(reserved),
        pinned=cpulist.render(pinned),
        free=cpulist.render(free),
        usable_counts={policy: len(found.usable(free, policy)) for policy in ("", FULL_CORES, SPREAD)},
    )
