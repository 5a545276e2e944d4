"""Nodes, and the objects that koordlet keeps for each of them."""

import msgspec

from koordweb.kube.devices import VirtualFunction
from koordweb.kube.images import image_digest
from koordweb.kube.meta import Int64, NamedAfterNode, Slim, Time, part
from koordweb.kube.quantity import Quantity, ResourceList
from koordweb.kube.selectors import Taint


class NodeSpec(Slim):
    unschedulable: bool = False
    taints: list[Taint] = []


class NodeCondition(Slim):
    """Without its timestamps, so that a heartbeat is no change."""

    type: str = ""
    status: str = ""


class NodeInfo(Slim):
    kubelet_version: str = ""


class Image(Slim):
    names: list[str] = []
    """The `image_digest` of each."""
    size_bytes: int = 0


class NodeStatus(Slim):
    capacity: ResourceList = {}
    allocatable: ResourceList = {}
    conditions: list[NodeCondition] = []
    node_info: NodeInfo = part(NodeInfo)
    images: list[Image] = []


class Node(NamedAfterNode):
    spec: NodeSpec = part(NodeSpec)
    status: NodeStatus = part(NodeStatus)
    is_annotated: bool = False
    """Whether it has any annotation, kept or not. A JSON Patch has to know whether the map exists."""

    def slim(self) -> None:
        self.is_annotated = self.is_annotated or bool(self.metadata.annotations)
        for image in self.status.images:
            image.names = list(map(image_digest, image.names))

    @property
    def ready(self) -> bool:
        return NodeCondition("Ready", "True") in self.status.conditions


class Usage(Slim):
    resources: ResourceList = {}


class AggregatedUsage(Slim):
    duration: str = ""
    usage: dict[str, Usage] = {}


class NodeUsage(Slim):
    node_usage: Usage = part(Usage)
    system_usage: Usage = part(Usage)
    aggregated_node_usages: list[AggregatedUsage] = []


class PodMetric(Slim):
    namespace: str = ""
    name: str = ""
    priority: str = ""
    pod_usage: Usage = part(Usage)


class HostApplicationMetric(Slim):
    name: str = ""
    priority: str = ""
    usage: Usage = part(Usage)


class Reclaimable(Slim):
    resource: Usage = part(Usage)


class CollectPolicy(Slim):
    report_interval_seconds: Int64 = 60


class NodeMetricSpec(Slim):
    metric_collect_policy: CollectPolicy = part(CollectPolicy)


class NodeMetricStatus(Slim):
    update_time: Time | None = None
    node_metric: NodeUsage | None = None
    pods_metric: list[PodMetric] = []
    host_application_metric: list[HostApplicationMetric] = []
    prod_reclaimable_metric: Reclaimable = part(Reclaimable)


class NodeMetric(NamedAfterNode):
    spec: NodeMetricSpec = part(NodeMetricSpec)
    status: NodeMetricStatus = part(NodeMetricStatus)


class ZoneResource(Slim):
    name: str = ""
    allocatable: Quantity = 0


class Zone(Slim):
    name: str = ""
    type: str = ""
    resources: list[ZoneResource] = []


class NodeResourceTopology(NamedAfterNode):
    topology_policies: list[str] = []
    zones: list[Zone] = []


class DeviceTopology(Slim):
    socket: Int64 = msgspec.field(default=0, name="socketID")
    zone: Int64 | None = msgspec.field(default=None, name="nodeID")
    """The API requires it, so it is missing only from a dump that koordweb 0.2 stored."""
    switch: str = msgspec.field(default="", name="pcieID")


class VirtualFunctionGroup(Slim):
    labels: dict[str, str] = {}
    vfs: list[VirtualFunction] = []


class DeviceInfo(Slim):
    type: str = ""
    minor: int | None = None
    health: bool = False
    resources: ResourceList = {}
    topology: DeviceTopology | None = None
    labels: dict[str, str] = {}
    vf_groups: list[VirtualFunctionGroup] = []


class DeviceSpec(Slim):
    devices: list[DeviceInfo] = []


class Device(NamedAfterNode):
    spec: DeviceSpec = part(DeviceSpec)
