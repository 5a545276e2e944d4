"""What the API server's own admission goes by: LimitRanges, ResourceQuotas and RuntimeClasses."""

from koordweb.kube.meta import KubeObject, Slim, part
from koordweb.kube.quantity import ResourceList
from koordweb.kube.selectors import Toleration


class Limit(Slim):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(Slim):
    limits: list[Limit] = []


class LimitRange(KubeObject):
    spec: LimitRangeSpec = part(LimitRangeSpec)


class Scope(Slim):
    scope_name: str = ""
    operator: str = ""
    values: list[str] = []


class ScopeSelector(Slim):
    match_expressions: list[Scope] = []


class ResourceQuotaSpec(Slim):
    hard: ResourceList = {}
    scopes: list[str] = []
    scope_selector: ScopeSelector = part(ScopeSelector)


class ResourceQuotaStatus(Slim):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(KubeObject):
    spec: ResourceQuotaSpec = part(ResourceQuotaSpec)
    status: ResourceQuotaStatus = part(ResourceQuotaStatus)


class Overhead(Slim):
    pod_fixed: ResourceList = {}


class RuntimeScheduling(Slim):
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []


class RuntimeClass(KubeObject):
    overhead: Overhead | None = None
    scheduling: RuntimeScheduling = part(RuntimeScheduling)
