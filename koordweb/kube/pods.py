"""Pods. Environment values, commands and arguments have no field here, so they are never kept."""

from typing import Any

import msgspec

from koordweb.kube import keys
from koordweb.kube.images import image_digest
from koordweb.kube.meta import Condition, Int64, KubeObject, ObjectMeta, Slim, Time, part
from koordweb.kube.quantity import ResourceList
from koordweb.kube.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_CONDITIONS = frozenset({"PodScheduled", "Initialized", "PodResizePending"})
_WITH_READY = _CONDITIONS | {"Ready"}
"""Readiness flaps, and matters only to a pod that stands in for a Reservation."""


class Resources(Slim):
    requests: ResourceList = {}
    limits: ResourceList = {}


class Port(Slim):
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = "TCP"
    container_port: int = 0
    """By which a profile's patch finds the port."""


class Container(Slim):
    name: str = ""
    image: str = ""
    """Its `image_digest`."""
    resources: Resources = part(Resources)
    restart_policy: str = ""
    ports: list[Port] = []

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class PreferredNodes(Slim):
    weight: int = 0
    preference: NodeSelectorTerm = part(NodeSelectorTerm)


class NodeAffinity(Slim):
    required: NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: list[PreferredNodes] = msgspec.field(default_factory=list, name=_PREFERRED)


class PodAffinityTerm(Slim):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] = []
    mismatch_label_keys: list[str] = []


class PreferredPods(Slim):
    weight: int = 0
    pod_affinity_term: PodAffinityTerm = part(PodAffinityTerm)


class PodAffinity(Slim):
    required: list[PodAffinityTerm] = msgspec.field(default_factory=list, name=_REQUIRED)
    preferred: list[PreferredPods] = msgspec.field(default_factory=list, name=_PREFERRED)


class Affinity(Slim):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Slim):
    max_skew: int = 1
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: list[str] = []


class Named(Slim):
    name: str = ""


class ClaimSource(Slim):
    claim_name: str = ""


class Disk(Slim):
    """The identifying fields of the inline disk sources, whose names do not collide."""

    pd_name: str = ""
    volume_id: str = msgspec.field(default="", name="volumeID")
    disk_name: str = ""
    iqn: str = ""
    monitors: list[str] = []
    pool: str = ""
    image: str = ""
    read_only: bool = False


class Volume(Slim):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Slim | None = None
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None
    empty_dir: Slim | None = None
    host_path: Slim | None = None

    @property
    def is_local(self) -> bool:
        """Whether its data stays behind when the pod moves."""
        return self.empty_dir is not None or self.host_path is not None

    @property
    def is_disk(self) -> bool:
        return any((self.gce_persistent_disk, self.aws_elastic_block_store, self.azure_disk, self.iscsi, self.rbd))

    def claim_name(self, pod_name: str) -> str:
        """Empty for a volume that has no claim."""
        if self.ephemeral is not None:
            return f"{pod_name}-{self.name}"
        return self.persistent_volume_claim.claim_name if self.persistent_volume_claim else ""


class PodResourceClaim(Named):
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Slim):
    node_name: str = ""
    scheduler_name: str = ""
    priority: Int64 | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources | None = None
    overhead: ResourceList = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[SpreadConstraint] = []
    volumes: list[Volume] = []
    scheduling_gates: list[Named] = []
    resource_claims: list[PodResourceClaim] = []

    @property
    def required_nodes(self) -> NodeSelector | None:
        return self.affinity.node_affinity.required if self.affinity and self.affinity.node_affinity else None

    @property
    def affinity_terms(self) -> list[PodAffinityTerm]:
        return self.affinity.pod_affinity.required if self.affinity and self.affinity.pod_affinity else []

    @property
    def anti_affinity_terms(self) -> list[PodAffinityTerm]:
        return self.affinity.pod_anti_affinity.required if self.affinity and self.affinity.pod_anti_affinity else []

    @property
    def preferred_terms(self) -> list[PreferredPods]:
        """Those of anti-affinity have a weight below 0."""
        sides = ((1, self.affinity.pod_affinity), (-1, self.affinity.pod_anti_affinity)) if self.affinity else ()
        return [PreferredPods(sign * p.weight, p.pod_affinity_term) for sign, s in sides if s for p in s.preferred]

    @property
    def reaches_other_nodes(self) -> bool:
        """Whether the pods on one node can decide this pod's place on another."""
        return bool(self.topology_spread_constraints or self.affinity_terms or self.anti_affinity_terms)

    def slim(self) -> None:
        if self.volumes:
            self.volumes = [volume for volume in self.volumes if volume != Volume(volume.name)]
        for container in self.containers + self.init_containers:
            container.image = image_digest(container.image)
            if container.ports:
                container.ports = [port for port in container.ports if port.host_port > 0]


class ResizedResources(Slim):
    requests: ResourceList = {}


class ContainerStatus(Slim):
    name: str = ""
    resources: ResizedResources | None = None
    allocated_resources: ResourceList = {}


class PodStatus(Slim):
    phase: str = ""
    qos_class: str = ""
    nominated_node_name: str = ""
    start_time: Time | None = None
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()


class PodTemplate(Slim):
    metadata: ObjectMeta = part(ObjectMeta)
    spec: PodSpec = part(PodSpec)


class Pod(KubeObject):
    spec: PodSpec = part(PodSpec)
    status: PodStatus = part(PodStatus)

    @property
    def node(self) -> str:
        return self.spec.node_name

    @property
    def phase(self) -> str:
        return self.status.phase or "Pending"

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def awaits_node(self) -> bool:
        return not self.spec.node_name and not self.finished and self.metadata.deletion_timestamp is None

    @property
    def is_controlled(self) -> bool:
        return any(owner.controller for owner in self.metadata.owner_references)

    def condition(self, name: str) -> Condition | None:
        for condition in self.status.conditions:
            if condition.type == name:
                return condition
        return None

    def slim(self) -> None:
        self.spec.slim()
        status, kept = self.status, _WITH_READY if keys.OPERATING_MODE in self.metadata.labels else _CONDITIONS
        status.conditions = [condition for condition in status.conditions if condition.type in kept]
        for condition in status.conditions:
            if condition.message and (condition.type, condition.status) != ("PodScheduled", "False"):
                condition.message = ""
        status.container_statuses = _resized(status.container_statuses, self.spec.containers)
        status.init_container_statuses = _resized(status.init_container_statuses, self.spec.init_containers)


def _resized(statuses: list[ContainerStatus], containers: list[Container]) -> list[ContainerStatus]:
    if not statuses:
        return statuses
    asked: dict[str, Any] = {container.name: container.resources.requests for container in containers}
    return [
        status
        for status in statuses
        if status.resources is not None
        and not (status.resources.requests == asked.get(status.name) == status.allocated_resources)
    ]
