"""Dynamic resource allocation: the devices that drivers offer, and the claims on them."""

from msgspec import Struct

from koordweb.kube.meta import Int64, KubeObject, Slim, part
from koordweb.kube.quantity import Quantity
from koordweb.kube.selectors import NodeSelector


class Cel(Slim):
    expression: str = ""


class DeviceSelector(Slim):
    cel: Cel = part(Cel)


class DeviceClassSpec(Slim):
    selectors: list[DeviceSelector] = []
    extended_resource_name: str = ""


class DeviceClass(KubeObject):
    spec: DeviceClassSpec = part(DeviceClassSpec)


class Attribute(Struct, omit_defaults=True, gc=False, rename={"integer": "int", "boolean": "bool"}, frozen=True):
    """One of its fields is set."""

    integer: Int64 | None = None
    boolean: bool | None = None
    string: str | None = None
    version: str | None = None


class Capacity(Slim):
    value: Quantity = 0


class SliceDevice(Slim):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    # Of these alpha features, only that they are used is kept.
    taints: tuple[Slim, ...] = ()
    consumes_counters: tuple[Slim, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False


class ResourcePool(Slim):
    name: str = ""
    generation: Int64 = 0
    resource_slice_count: Int64 = 1


class SliceSpec(Slim):
    driver: str = ""
    pool: ResourcePool = part(ResourcePool)
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    devices: list[SliceDevice] = []


class ResourceSlice(KubeObject):
    spec: SliceSpec = part(SliceSpec)


class ExactRequest(Slim):
    name: str = ""
    """Set only for one of several alternatives."""
    device_class_name: str = ""
    selectors: list[DeviceSelector] = []
    allocation_mode: str = "ExactCount"
    count: Int64 = 1
    admin_access: bool = False
    capacity: Slim | None = None


class DeviceRequest(Slim):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: list[ExactRequest] = []


class DeviceConstraint(Slim):
    requests: list[str] = []
    match_attribute: str = ""


class DeviceClaim(Slim):
    requests: list[DeviceRequest] = []
    constraints: list[DeviceConstraint] = []


class ResourceClaimSpec(Slim):
    devices: DeviceClaim = part(DeviceClaim)


class AllocatedDevice(Slim):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False

    @property
    def id(self) -> str:
        return f"{self.driver}/{self.pool}/{self.device}"


class AllocatedDevices(Slim):
    results: list[AllocatedDevice] = []


class Allocation(Slim):
    devices: AllocatedDevices = part(AllocatedDevices)
    node_selector: NodeSelector | None = None


class Consumer(Slim):
    name: str = ""
    uid: str = ""


class ResourceClaimStatus(Slim):
    allocation: Allocation | None = None
    reserved_for: list[Consumer] = []


class ResourceClaim(KubeObject):
    spec: ResourceClaimSpec = part(ResourceClaimSpec)
    status: ResourceClaimStatus = part(ResourceClaimStatus)


class ClaimTemplateSpec(Slim):
    spec: ResourceClaimSpec = part(ResourceClaimSpec)


class ResourceClaimTemplate(KubeObject):
    spec: ClaimTemplateSpec = part(ClaimTemplateSpec)
