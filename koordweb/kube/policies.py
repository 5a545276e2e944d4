"""Cluster-wide objects that steer scheduling: namespaces, priorities, quotas, gangs and colocation profiles."""

from typing import Any

from koordweb.kube.meta import KubeObject, Slim, part
from koordweb.kube.quantity import ResourceList
from koordweb.kube.selectors import LabelSelector


class Namespace(KubeObject):
    pass


class PriorityClass(KubeObject):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class QuotaSpec(Slim):
    min: ResourceList = {}
    max: ResourceList = {}


class QuotaStatus(Slim):
    used: ResourceList = {}


class ElasticQuota(KubeObject):
    spec: QuotaSpec = part(QuotaSpec)
    status: QuotaStatus | None = None


class PodGroupSpec(Slim):
    min_member: int = 0


class PodGroup(KubeObject):
    spec: PodGroupSpec = part(PodGroupSpec)


class ColocationProfileSpec(Slim):
    namespace_selector: LabelSelector | None = None
    selector: LabelSelector | None = None
    probability: int | str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    label_keys_mapping: dict[str, str] = {}
    annotation_keys_mapping: dict[str, str] = {}
    label_suffixes: dict[str, str] = {}
    scheduler_name: str = ""
    qos_class: str = ""
    priority_class_name: str = ""
    koordinator_priority: int | None = None
    patch: dict[str, Any] = {}


class ClusterColocationProfile(KubeObject):
    spec: ColocationProfileSpec = part(ColocationProfileSpec)
