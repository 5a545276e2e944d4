"""The traces that objects of one kind leave on others. They show that a dump has left out a kind that exists."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from koordweb.kube import keys
from koordweb.kube.components import COMPONENT_LABEL, COMPONENTS, MANAGER, SCHEDULER, DaemonSet, Deployment
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Node, NodeMetric
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ClusterColocationProfile, Namespace
from koordweb.kube.quantity import nanos
from koordweb.kube.reservations import Reservation
from koordweb.kube.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    VolumeAttachment,
)

K = TypeVar("K", bound=KubeObject)
ByKind = Mapping[str, Iterable[KubeObject]]

_DEVICE_RESOURCES = (keys.GPU, keys.GPU_CORE, keys.GPU_MEMORY, keys.GPU_MEMORY_RATIO, keys.RDMA, keys.FPGA)
_CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
_OF_CLAIMS = ("ResourceClaim", "ResourceSlice", "DeviceClass")
_NETWORK_SPEC = "gang.scheduling.koordinator.sh/network-topology-spec"
_POD_GROUP = "pod-group.scheduling.sigs.k8s.io"
_COLOCATED = "koordinator.sh/enable-colocation"
"""Nothing but a profile's selector reads this label."""


def omitted(objects: ByKind, lacking: Collection[str]) -> dict[str, str]:
    """Those of the `lacking` kinds that the cluster evidently has, each with a sentence that says so."""
    found: dict[str, str] = {}
    for name, trace, evidence in _traces(objects):
        if name in lacking and name not in found and any(evidence):
            plural = KINDS[name].plural
            found[name] = f"The dump has no {plural}, although {trace}. Add {plural} to it, or use `koordweb export`."
    return found


def has_kubelets(objects: ByKind) -> bool:
    """Without them the cluster is a model, which may do without what every real one has."""
    return any(node.status.node_info.kubelet_version for node in _of(objects, Node))


def _traces(objects: ByKind) -> list[tuple[str, str, Iterable[object]]]:
    """A kind, its trace in words, and values of which a true one is that trace. The long ones are lazy."""
    is_real, nodes, metrics = has_kubelets(objects), _of(objects, Node), _of(objects, NodeMetric)
    pods = [pod for pod in _of(objects, Pod) if not pod.finished]
    bound = [pod for pod in pods if pod.node]
    # What the scheduler says of a pending pod tells an object that it has seen from one that the pod only asks for.
    pending = [(p, said.message if (said := p.condition("PodScheduled")) else "") for p in pods if not p.node]
    placed: list[KubeObject] = [*bound, *(r for r in _of(objects, Reservation) if r.phase == "Available")]
    claims, volumes = _of(objects, PersistentVolumeClaim), _of(objects, PersistentVolume)
    attachments, capacities = _of(objects, VolumeAttachment), _of(objects, CSIStorageCapacity)
    profiles, daemons = _of(objects, ClusterColocationProfile), _of(objects, DaemonSet)
    roles = {pod.metadata.labels.get(COMPONENT_LABEL) for pod in bound} & set(COMPONENTS)
    deployed = {deployment.role for deployment in _of(objects, Deployment)}
    # A model without koord-manager has its batch resources from whoever wrote it.
    reclaimed = keys.RECLAIMED if is_real or MANAGER in deployed else ()
    koordlet = ["koordlet" in roles, *(daemon.status.number_ready for daemon in daemons)]
    in_use = {(pod.namespace, v.claim_name(pod.name)) for pod in bound for v in pod.spec.volumes}
    mounted = {claim.spec.volume_name for claim in claims if (claim.namespace, claim.name) in in_use}
    drivers = {volume.spec.csi.driver for volume in volumes if volume.spec.csi and volume.name in mounted}
    limited = {d.name for node in _of(objects, CSINode) for d in node.spec.drivers if d.allocatable}

    def offered(resources: Iterable[str]) -> Iterable[int]:
        return (nanos(node.status.allocatable.get(name, 0)) for node in nodes for name in resources)

    def annotated(key: str) -> Iterable[bool]:
        return (found.metadata.annotations.get(key, "") not in ("", "{}") for found in placed)

    def owned_by(kind: str) -> Iterable[bool]:
        return (owner.kind == kind for pod in bound for owner in pod.metadata.owner_references)

    def told(words: str) -> Iterable[bool]:
        return (words in message for _, message in pending)

    return [
        ("Pod", "its nodes run kubelets", [is_real]),
        ("Pod", "NodeMetrics report on them", (metric.status.pods_metric for metric in metrics)),
        ("Namespace", "its pods are in them", pods if is_real else ()),
        ("Namespace", "profiles select them", (profile.spec.namespace_selector for profile in profiles)),
        ("PriorityClass", "pods name them", (_is_custom(pod.spec.priority_class_name) for pod in pods)),
        ("PriorityClass", "profiles name them", (_is_custom(p.spec.priority_class_name) for p in profiles)),
        ("NodeMetric", "koordlet runs", koordlet),
        ("NodeMetric", "nodes offer batch or mid resources", offered(reclaimed)),
        ("NodeMetric", "the scheduler speaks of nodes' usage", told("usage exceed threshold")),
        ("NodeResourceTopology", "koordlet runs", koordlet),
        ("NodeResourceTopology", "pods are pinned to CPUs or NUMA zones", annotated(keys.RESOURCE_STATUS)),
        ("Reservation", "pods run in them", _in_reservations(bound)),
        ("Reservation", "the scheduler speaks of them", (_counts_reservations(message) for _, message in pending)),
        ("ElasticQuota", "pods are labelled with one", (pod.metadata.labels.get(keys.QUOTA_NAME) for pod in pods)),
        ("ElasticQuota", "the scheduler speaks of them", told("quotas, quotaName")),
        ("PodGroup", "pods are labelled with one", (pod.metadata.labels.get(_POD_GROUP) for pod in bound)),
        (
            "PodGroup",
            "pods are labelled with one",
            (pod.metadata.labels.get(_POD_GROUP) and "has not init" not in message for pod, message in pending),
        ),
        ("Device", "nodes offer Koordinator's devices", offered(_DEVICE_RESOURCES)),
        ("Device", "pods have been given devices", annotated(keys.DEVICE_ALLOCATED)),
        (
            "ClusterColocationProfile",
            f"namespaces or pods are labelled {_COLOCATED}",
            _colocated(_of(objects, Namespace), pods),
        ),
        ("PersistentVolumeClaim", "running pods use claims", (name for _, name in in_use)),
        ("PersistentVolumeClaim", "volumes are bound", (volume.status.phase == "Bound" for volume in volumes)),
        (
            "PersistentVolumeClaim",
            "the scheduler has found pending pods' claims",
            (
                volume.claim_name(pod.name) and message and "persistentvolumeclaim " not in message
                for pod, message in pending
                for volume in pod.spec.volumes
            ),
        ),
        ("PersistentVolume", "claims are bound", (claim.spec.volume_name for claim in claims)),
        ("PersistentVolume", "volumes are attached", (a.spec.source.persistent_volume_name for a in attachments)),
        ("StorageClass", "claims or capacities name them", [*(claim.class_name for claim in claims), *capacities]),
        ("CSINode", "CSI volumes are in use", [*attachments, is_real and drivers]),
        ("CSIDriver", "drivers report their capacity", capacities),
        ("CSIStorageCapacity", "drivers track capacity", (d.spec.storage_capacity for d in _of(objects, CSIDriver))),
        ("VolumeAttachment", "pods use volumes that count towards a limit", [is_real and drivers & limited]),
        (
            "ConfigMap",
            "Koordinator is installed",
            [is_real and (roles or daemons or metrics or deployed)],
        ),
        ("ConfigMap", "colocation is switched on", offered(reclaimed)),
        (
            "LimitRange",
            "pods have been given its defaults",
            (keys.LIMIT_RANGER in p.metadata.annotations for p in pods),
        ),
        ("ClusterNetworkTopology", "running gangs were placed by it", annotated(_NETWORK_SPEC)),
        ("RuntimeClass", "pods have their overhead", (pod.spec.overhead for pod in pods if is_real)),
        ("Service", "its nodes run kubelets", [is_real]),
        *((kind, "running pods belong to them", owned_by(kind) if is_real else ()) for kind in _CONTROLLERS),
        *((kind, "running pods have resource claims", (p.spec.resource_claims for p in bound)) for kind in _OF_CLAIMS),
        ("Deployment", "Koordinator's pods are running", roles & {SCHEDULER, MANAGER}),
        ("DaemonSet", "running pods belong to them", owned_by("DaemonSet")),
    ]


def _of(objects: ByKind, struct: type[K]) -> list[K]:
    return [found for found in objects.get(struct.__name__, ()) if isinstance(found, struct)]


def _is_custom(priority_class: str) -> bool:
    """Kubernetes's own classes are known without their objects."""
    return bool(priority_class) and not priority_class.startswith("system-")


def _colocated(namespaces: list[Namespace], pods: list[Pod]) -> Iterable[bool]:
    """The label only asks for a profile. Where the labelled namespaces' pods all lack a QoS class, none has acted."""
    yield from (pod.metadata.labels.get(_COLOCATED) == "true" for pod in pods)
    if labelled := {found.name for found in namespaces if found.metadata.labels.get(_COLOCATED) == "true"}:
        within = [pod for pod in pods if pod.namespace in labelled]
        yield not within or any(keys.QOS_CLASS in pod.metadata.labels for pod in within)


def _in_reservations(pods: list[Pod]) -> Iterable[bool]:
    """A pod that acts as a Reservation is named in the same annotation."""
    acting = [f'"{pod.name}"' for pod in pods if keys.OPERATING_MODE in pod.metadata.labels]
    for pod in pods:
        if allocated := pod.metadata.annotations.get(keys.RESERVATION_ALLOCATED):
            yield not any(name in allocated for name in acting)


def _counts_reservations(message: str) -> bool:
    return "Reservation(s)" in message.replace(" 0 Reservation(s)", "")
