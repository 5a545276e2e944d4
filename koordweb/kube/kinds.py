"""The kinds that koordweb reads, and how raw JSON becomes a slim object."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from koordweb.kube import budgets, components, dra, fabric, kept, limits, nodes, policies, selecting, storage
from koordweb.kube.errors import in_plain_words
from koordweb.kube.meta import KubeObject, NamedAfterNode, ObjectMeta, Unreadable, without_nulls
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

_ANY = msgspec.json.Decoder(float_hook=float)
_IDENTITY = ("name", "namespace", "uid", "resourceVersion")


@dataclass(frozen=True)
class Kind:
    struct: type[KubeObject]
    api_version: str
    plural: str
    namespaced: bool = False

    @property
    def name(self) -> str:
        return self.struct.__name__

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[KubeObject]:
        return msgspec.json.Decoder(self.struct)

    def read(self, raw: bytes | msgspec.Raw) -> KubeObject:
        """An object as an API server or a dump gives it. One that is malformed comes back as `Unreadable`."""
        try:
            found = self._decoder.decode(raw)
        except msgspec.ValidationError:
            found = self._read_untidy(raw)
        found.slim()
        kept.cut_texts(found)
        found.metadata.namespace = (found.namespace or "default") if self.namespaced else ""
        return found

    def restore(self, stored: bytes | memoryview) -> KubeObject:
        """An object that was read, and so made slim, before it was stored."""
        return self._decoder.decode(stored)

    def unreadable(self, raw: bytes | msgspec.Raw, problem: str) -> Unreadable:
        """With as much as can be told of which object it is, and of whose node."""
        written: Any = {}
        with suppress(msgspec.ValidationError, RecursionError):
            written = without_nulls(_ANY.decode(raw))
        name, namespace, uid, version = (_text(written, "metadata", field) for field in _IDENTITY)
        node = _text(written, "spec", "nodeName") or _text(written, "status", "nodeName")
        node = name if issubclass(self.struct, NamedAfterNode) else node
        return Unreadable(ObjectMeta(name, namespace, uid, version), self.name, node, problem)

    def _read_untidy(self, raw: bytes | msgspec.Raw) -> KubeObject:
        try:
            return msgspec.convert(without_nulls(_ANY.decode(raw)), self.struct)
        except (msgspec.ValidationError, RecursionError) as error:
            return self.unreadable(raw, in_plain_words(error))


def _text(written: Any, part: str, field: str) -> str:
    with suppress(KeyError, TypeError):
        if isinstance(value := written[part][field], str | int | float):
            return str(value)
    return ""


KINDS = {
    kind.name: kind
    for kind in (
        Kind(nodes.Node, "v1", "nodes"),
        Kind(Pod, "v1", "pods", namespaced=True),
        Kind(policies.Namespace, "v1", "namespaces"),
        Kind(policies.PriorityClass, "scheduling.k8s.io/v1", "priorityclasses"),
        Kind(nodes.NodeMetric, "slo.koordinator.sh/v1alpha1", "nodemetrics"),
        Kind(nodes.NodeResourceTopology, "topology.node.k8s.io/v1alpha1", "noderesourcetopologies"),
        Kind(Reservation, "scheduling.koordinator.sh/v1alpha1", "reservations"),
        Kind(policies.ElasticQuota, "scheduling.sigs.k8s.io/v1alpha1", "elasticquotas", namespaced=True),
        Kind(policies.PodGroup, "scheduling.sigs.k8s.io/v1alpha1", "podgroups", namespaced=True),
        Kind(nodes.Device, "scheduling.koordinator.sh/v1alpha1", "devices"),
        Kind(policies.ClusterColocationProfile, "config.koordinator.sh/v1alpha1", "clustercolocationprofiles"),
        Kind(storage.PersistentVolumeClaim, "v1", "persistentvolumeclaims", namespaced=True),
        Kind(storage.PersistentVolume, "v1", "persistentvolumes"),
        Kind(storage.StorageClass, "storage.k8s.io/v1", "storageclasses"),
        Kind(storage.CSINode, "storage.k8s.io/v1", "csinodes"),
        Kind(storage.CSIDriver, "storage.k8s.io/v1", "csidrivers"),
        Kind(storage.CSIStorageCapacity, "storage.k8s.io/v1", "csistoragecapacities", namespaced=True),
        Kind(storage.VolumeAttachment, "storage.k8s.io/v1", "volumeattachments"),
        Kind(limits.LimitRange, "v1", "limitranges", namespaced=True),
        Kind(limits.ResourceQuota, "v1", "resourcequotas", namespaced=True),
        Kind(limits.RuntimeClass, "node.k8s.io/v1", "runtimeclasses"),
        Kind(budgets.PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", namespaced=True),
        Kind(selecting.Service, "v1", "services", namespaced=True),
        Kind(selecting.ReplicationController, "v1", "replicationcontrollers", namespaced=True),
        Kind(selecting.ReplicaSet, "apps/v1", "replicasets", namespaced=True),
        Kind(selecting.StatefulSet, "apps/v1", "statefulsets", namespaced=True),
        Kind(fabric.ClusterNetworkTopology, "scheduling.koordinator.sh/v1alpha1", "clusternetworktopologies"),
        Kind(dra.DeviceClass, "resource.k8s.io/v1", "deviceclasses"),
        Kind(dra.ResourceSlice, "resource.k8s.io/v1", "resourceslices"),
        Kind(dra.ResourceClaim, "resource.k8s.io/v1", "resourceclaims", namespaced=True),
        Kind(dra.ResourceClaimTemplate, "resource.k8s.io/v1", "resourceclaimtemplates", namespaced=True),
        Kind(components.ConfigMap, "v1", "configmaps", namespaced=True),
        Kind(components.Deployment, "apps/v1", "deployments", namespaced=True),
        Kind(components.DaemonSet, "apps/v1", "daemonsets", namespaced=True),
    )
}


def concerns_koordinator(found: KubeObject) -> bool:
    """False for what is never kept: other people's ConfigMaps and Deployments, and past revisions' ReplicaSets."""
    if isinstance(found, selecting.ReplicaSet):
        return found.spec.replicas > 0
    if isinstance(found, components.ConfigMap):
        return bool(found.data) or (found.name, found.namespace) == components.ALIBABA_CONFIG
    return not isinstance(found, components.Component) or found.role in components.COMPONENTS
