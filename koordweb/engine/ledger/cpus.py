"""A node's CPU sets as the scheduler sees them, which is through koordlet's NodeResourceTopology alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from sys import intern

import msgspec

from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import CpuTopology, KubeletCpuPolicy, PodCpuAllocation, ResourceSpec, ResourceStatus
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.nodes import NodeResourceTopology
from koordweb.kube.quantity import Amounts, add_into, amounts_of

FULL_CORES, SPREAD = "FullPCPUs", "SpreadByPCPUs"


class Core(msgspec.Struct, frozen=True, gc=False):
    socket: int
    zone: int
    cpus: frozenset[int]


class Machine(msgspec.Struct, frozen=True, gc=False):
    cores: tuple[Core, ...]
    cpus: frozenset[int]
    zones: dict[int, frozenset[int]]
    cpu_list: str

    def in_zone(self, zone: int) -> frozenset[int]:
        return self.zones.get(zone, frozenset())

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
    zones = {
        zone: frozenset(i for i, cpu in details.items() if cpu.node == zone)
        for zone in {c.node for c in details.values()}
    }
    return Machine(tuple(cores), frozenset(details), zones, cpulist.render(details))


class Pin(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The CPUs and zone amounts that koord-scheduler gave a pod or a Reservation."""

    cpuset: str = ""
    zones: dict[int, Amounts] = {}

    @property
    def cpus(self) -> frozenset[int]:
        return cpulist.parse_or_empty(self.cpuset)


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

    def pinning(self, pins: Iterable[Pin]) -> "CpuLedger":
        """With exactly these CPUs given away."""
        pinned = frozenset[int]().union(*(pin.cpus for pin in pins))
        if self.usable_counts and pinned == cpulist.parse_or_empty(self.pinned):
            return self
        return CpuLedger(
            self.topology_json, self.sources, self.reserved, *_left(self.topology_json, self.reserved, pinned)
        )


@lru_cache(maxsize=1024)
def _left(topology_json: str, reserved: str, pinned: frozenset[int]) -> tuple[str, str, dict[str, int]]:
    """The pinned and free lists, and the usable counts. Many nodes of one type have the same."""
    found = machine(topology_json)
    assert found is not None, "a CpuLedger is built only from a valid topology"
    free = found.cpus - cpulist.parse_or_empty(reserved) - pinned
    usable = {policy: len(found.usable(free, policy)) for policy in ("", FULL_CORES, SPREAD)}
    return cpulist.render(pinned), cpulist.render(free), usable


def kubelet_policy(topology: NodeResourceTopology | None) -> KubeletCpuPolicy:
    text = topology.metadata.annotations.get(keys.KUBELET_CPU_POLICY) if topology else None
    return gojson.decode_or_none(text, KubeletCpuPolicy) or KubeletCpuPolicy()


def pin_of(holder: ObjectMeta) -> Pin | None:
    """A malformed status, spec or list makes the scheduler pass over the object."""
    if not (text := holder.annotations.get(keys.RESOURCE_STATUS)):
        return None
    try:
        gojson.decode(holder.annotations.get(keys.RESOURCE_SPEC, "{}"), ResourceSpec)
        status = gojson.decode(text, ResourceStatus)
        cpus = cpulist.parse(status.cpuset)
    except ValueError:
        return None
    zones: dict[int, Amounts] = {}
    for entry in status.numa_node_resources:
        add_into(zones.setdefault(entry.node, {}), amounts_of(entry.resources))
    return Pin(cpulist.render(cpus), zones) if cpus or zones else None


def pinned_cpus(holder: ObjectMeta) -> frozenset[int]:
    return pin.cpus if (pin := pin_of(holder)) else frozenset()


def cpu_ledger(topology: NodeResourceTopology | None) -> CpuLedger | None:
    """Before `pinning` has given anything away."""
    reported = topology.metadata.annotations if topology else {}
    if machine(reported.get(keys.CPU_TOPOLOGY, "")) is None:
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
    reserved = cpulist.render(frozenset[int]().union(*sources))
    # Like machines share one copy of the text.
    return CpuLedger(
        intern(reported[keys.CPU_TOPOLOGY]), ReservedCpus(*map(cpulist.render, sources)), reserved, "", "", {}
    )
