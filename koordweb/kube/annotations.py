"""The JSON that Koordinator keeps in annotations of nodes, topologies and pods."""

from collections.abc import Mapping
from typing import Any

import msgspec

from koordweb.kube import cpulist, gojson, keys
from koordweb.kube.meta import Int64, Slim
from koordweb.kube.quantity import NANO, Exact, ResourceList, exact

DEFAULT_POLICY = "Default"
RESERVED_CPUS_ONLY = "ReservedCPUsOnly"
Percents = dict[str, Int64]


class NodeReservation(Slim):
    resources: ResourceList = {}
    reserved_cpus: str = msgspec.field(default="", name="reservedCPUs")
    apply_policy: str = ""

    @property
    def trims_allocatable(self) -> bool:
        """Any other word, `default` included, behaves as ReservedCPUsOnly."""
        return self.apply_policy in ("", DEFAULT_POLICY)

    def amount(self) -> Exact:
        """A CPU list replaces the cpu amount. A bad list voids the memory too."""
        amount = exact(self.resources)
        if self.reserved_cpus:
            try:
                amount[keys.CPU] = len(cpulist.parse(self.reserved_cpus)) * NANO
            except ValueError:
                return {}
        return amount


def node_reservation(annotations: Mapping[str, str]) -> NodeReservation:
    """Empty where the annotation is absent or malformed."""
    return gojson.decode_or_none(annotations.get(keys.NODE_RESERVATION), NodeReservation) or NodeReservation()


class SystemQos(Slim):
    cpuset: str = ""
    cpuset_exclusive: bool | None = None

    @property
    def exclusive(self) -> bool:
        return self.cpuset_exclusive is not False


def system_qos(annotations: Mapping[str, str]) -> SystemQos:
    return gojson.decode_or_none(annotations.get(keys.SYSTEM_QOS), SystemQos) or SystemQos()


class CpuDetail(Slim):
    id: int = 0
    core: int = 0
    socket: int = 0
    node: int = 0


class CpuTopology(Slim):
    detail: list[CpuDetail] = []


class CpuBasicInfo(Slim):
    cpu_model: str = ""
    hyper_thread_enabled: bool = False
    turbo_enabled: bool = False


class KubeletCpuPolicy(Slim):
    policy: str = ""
    options: dict[str, str] = {}
    reserved_cpus: str = msgspec.field(default="", name="reservedCPUs")


class PodCpuAllocation(Slim):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    cpuset: str = ""
    managed_by_kubelet: bool = False


class ResourceSpec(Slim):
    required_bind_policy: str = msgspec.field(default="", name="requiredCPUBindPolicy")
    preferred_bind_policy: str = msgspec.field(default="", name="preferredCPUBindPolicy")
    preferred_exclusive_policy: str = msgspec.field(default="", name="preferredCPUExclusivePolicy")


class NumaTopologySpec(Slim):
    numa_topology_policy: str = ""
    single_zone_exclusive: str = msgspec.field(default="", name="singleNUMANodeExclusive")


class ZoneAllocation(Slim):
    node: int = 0
    resources: ResourceList = {}


class ResourceStatus(Slim):
    cpuset: str = ""
    numa_node_resources: list[ZoneAllocation] = []


class ThirdPartyAllocation(Slim):
    name: str = ""
    priority: str = ""
    resources: ResourceList = {}


class ThirdPartyAllocations(Slim):
    allocations: list[ThirdPartyAllocation] = []


class SchedulingHint(Slim):
    node_names: list[str] = []
    extensions: dict[str, Any] = {}
