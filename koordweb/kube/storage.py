"""Claims, volumes, storage classes, and what CSI drivers report."""

from koordweb.kube.meta import KubeObject, NamedAfterNode, Slim, part
from koordweb.kube.pods import Disk, Resources
from koordweb.kube.quantity import Quantity, ResourceList, nanos
from koordweb.kube.reservations import ObjectReference
from koordweb.kube.selectors import LabelSelector, NodeSelector

_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


class Phase(Slim):
    phase: str = ""


class ClaimSpec(Slim):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: list[str] = []
    volume_mode: str = "Filesystem"
    resources: Resources = part(Resources)
    selector: LabelSelector | None = None


class PersistentVolumeClaim(KubeObject):
    spec: ClaimSpec = part(ClaimSpec)
    status: Phase = part(Phase)

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_CLASS_ANNOTATION, self.spec.storage_class_name or "")

    @property
    def size_nanos(self) -> int:
        return nanos(self.spec.resources.requests.get("storage", 0))

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and "pv.kubernetes.io/bind-completed" in self.metadata.annotations


class VolumeNodeAffinity(Slim):
    required: NodeSelector | None = None


class CsiSource(Slim):
    driver: str = ""
    volume_handle: str = ""


class VolumeSpec(Slim):
    capacity: ResourceList = {}
    storage_class_name: str = ""
    access_modes: list[str] = []
    volume_mode: str = "Filesystem"
    claim_ref: ObjectReference | None = None
    node_affinity: VolumeNodeAffinity | None = None
    csi: CsiSource | None = None
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None


class PersistentVolume(KubeObject):
    spec: VolumeSpec = part(VolumeSpec)
    status: Phase = part(Phase)

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_CLASS_ANNOTATION, self.spec.storage_class_name)

    @property
    def size_nanos(self) -> int:
        return nanos(self.spec.capacity.get("storage", 0))


class TopologyRequirement(Slim):
    key: str = ""
    values: list[str] = []


class TopologyTerm(Slim):
    match_label_expressions: list[TopologyRequirement] = []


class StorageClass(KubeObject):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: list[TopologyTerm] = []


class VolumeLimit(Slim):
    count: int | None = None


class CsiDriver(Slim):
    name: str = ""
    allocatable: VolumeLimit | None = None


class CsiNodeSpec(Slim):
    drivers: list[CsiDriver] = []


class CSINode(NamedAfterNode):
    spec: CsiNodeSpec = part(CsiNodeSpec)


class DriverSpec(Slim):
    storage_capacity: bool = False


class CSIDriver(KubeObject):
    spec: DriverSpec = part(DriverSpec)


class CSIStorageCapacity(KubeObject):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity = 0
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Slim):
    persistent_volume_name: str = ""


class AttachmentSpec(Slim):
    node_name: str = ""
    source: AttachmentSource = part(AttachmentSource)


class VolumeAttachment(KubeObject):
    spec: AttachmentSpec = part(AttachmentSpec)

    @property
    def node(self) -> str:
        return self.spec.node_name
