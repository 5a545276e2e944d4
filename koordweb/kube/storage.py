"""Claims, volumes, storage classes and CSI nodes."""

from koordweb.kube.meta import KubeObject, NamedAfterNode, Slim, part
from koordweb.kube.pods import Resources
from koordweb.kube.quantity import ResourceList
from koordweb.kube.reservations import ObjectReference
from koordweb.kube.selectors import LabelSelector, NodeSelector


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


class PersistentVolume(KubeObject):
    spec: VolumeSpec = part(VolumeSpec)
    status: Phase = part(Phase)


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
