"""The JSON in which a pod says how its devices are to be chosen, and a Device which of its GPUs are linked."""

from typing import Annotated

import msgspec

from koordweb.kube import keys
from koordweb.kube.meta import Int64, Slim, part
from koordweb.kube.quantity import Quantity, ResourceList
from koordweb.kube.selectors import LabelSelector

ALLOCATE_HINT = keys.SCHEDULING + "device-allocate-hint"
JOINT_ALLOCATE = keys.SCHEDULING + "device-joint-allocate"
PARTITION_SPEC = keys.SCHEDULING + "gpu-partition-spec"
PARTITIONS = keys.SCHEDULING + "gpu-partitions"


class DeviceHint(Slim):
    selector: LabelSelector | None = None
    vf_selector: LabelSelector | None = None
    allocate_strategy: str = ""
    required_topology_scope: str = ""
    exclusive_policy: str = ""


class JointAllocate(Slim):
    device_types: list[str] = []
    required_scope: str = ""


class PartitionSpec(Slim):
    allocate_policy: str = ""
    ring_bus_bandwidth: Quantity | None = None


class Partition(Slim):
    """GPUs that are linked, as by NVLink, and so are given out together."""

    minors: list[Int64] = []
    allocation_score: Int64 = 0
    ring_bus_bandwidth: Quantity | None = None


class VirtualFunction(Slim):
    bus_id: str = msgspec.field(default="", name="busID")


class AllocationExtension(Slim):
    vfs: list[VirtualFunction] = []


class DeviceAllocation(Slim):
    minor: int = 0
    resources: ResourceList = {}
    extension: AllocationExtension = part(AllocationExtension)


DeviceHints = dict[str, DeviceHint]
"""By type of device."""
PartitionTable = dict[Annotated[str, msgspec.Meta(pattern=r"\A[+-]?[0-9]{1,18}\Z")], list[Partition]]
"""By number of GPUs."""

ANNOTATIONS = {
    ALLOCATE_HINT: DeviceHints,
    JOINT_ALLOCATE: JointAllocate,
    PARTITION_SPEC: PartitionSpec,
    PARTITIONS: PartitionTable,
    keys.DEVICE_ALLOCATED: dict[str, list[DeviceAllocation]],
}
