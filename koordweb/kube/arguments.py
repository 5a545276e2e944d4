"""The arguments that a scheduler profile gives its plugins, with the plugins' own defaults."""

from typing import Any

import msgspec

from koordweb.kube import keys
from koordweb.kube.annotations import Percents
from koordweb.kube.meta import Int64, Slim, part
from koordweb.kube.pods import Named, NodeAffinity, SpreadConstraint
from koordweb.kube.reservations import parse_duration


class Weighted(Named):
    """A resource or a plugin. A weight of 0 means 1."""

    weight: Int64 = 0


class _CurvePoint(Slim):
    utilization: Int64 = 0
    score: Int64 = 0


class _Curve(Slim):
    shape: list[_CurvePoint] = []


class ScoringStrategy(Slim):
    type: str = "LeastAllocated"
    resources: list[Weighted] = []
    requested_to_capacity_ratio: _Curve = part(_Curve)

    def weights(self, *by_default: str) -> dict[str, int]:
        """By resource. Without any of its own, it weighs these alike."""
        return {resource.name: resource.weight or 1 for resource in self.resources} or dict.fromkeys(by_default, 1)


class Aggregated(Slim):
    usage_thresholds: Percents = {}
    usage_aggregation_type: str = ""
    usage_aggregated_duration: str = "0"
    score_aggregation_type: str = ""
    score_aggregated_duration: str = "0"

    def __post_init__(self) -> None:
        parse_duration(self.usage_aggregated_duration)
        parse_duration(self.score_aggregated_duration)


class LoadArguments(Slim):
    usage_thresholds: Percents = {}
    prod_usage_thresholds: Percents = {}
    aggregated: Aggregated = part(Aggregated)
    estimated_scaling_factors: Percents = {}
    resource_weights: Percents = {}
    supported_resources: list[str] = []
    filter_expired_node_metrics: bool = True
    node_metric_expiration_seconds: Int64 = 180
    enable_schedule_when_node_metrics_expired: bool = False
    prod_usage_include_sys: bool = False
    allow_customize_estimation: bool = False
    estimated_seconds_after_pod_scheduled: Int64 = 0
    estimated_seconds_after_initialized: Int64 = 0
    score_according_prod_usage: bool = False
    dominant_resource_weight: Int64 = 0

    def __post_init__(self) -> None:
        self.usage_thresholds = self.usage_thresholds or {keys.CPU: 65, keys.MEMORY: 95}
        self.resource_weights = self.resource_weights or {keys.CPU: 1, keys.MEMORY: 1}
        self.estimated_scaling_factors = {keys.CPU: 85, keys.MEMORY: 70} | self.estimated_scaling_factors

    @property
    def resources(self) -> set[str]:
        """A node's annotation cannot add a threshold for any other."""
        return {
            *self.usage_thresholds,
            *self.prod_usage_thresholds,
            *self.aggregated.usage_thresholds,
            *self.estimated_scaling_factors,
            *self.resource_weights,
            *self.supported_resources,
        }


class QuotaArguments(Slim):
    enable_runtime_quota: bool = True
    enable_min_quota_scale: bool = True
    enable_check_parent_quota: bool = False
    disable_default_quota_preemption: bool = True
    hook_plugins: list[Slim] = []


class GangArguments(Slim):
    enable_preemption: bool = False
    aware_network_topology: bool = False
    default_match_policy: str = "once-satisfied"


class NumaArguments(Slim):
    default_bind_policy: str = msgspec.field(default="", name="defaultCPUBindPolicy")
    scoring_strategy: ScoringStrategy = part(ScoringStrategy)
    numa_scoring_strategy: ScoringStrategy = part(ScoringStrategy)


class GpuModel(Slim):
    vendor: str = ""
    model: str = ""


class DeviceArguments(Slim):
    gpu_share_unsupported_models: list[GpuModel] = []
    is_unaligned: bool = msgspec.field(default=False, name="disableDeviceNUMATopologyAlignment")
    scoring_strategy: ScoringStrategy = part(ScoringStrategy)


class FitArguments(Slim):
    ignored_resources: list[str] = []
    ignored_resource_groups: list[str] = []
    scoring_strategy: ScoringStrategy = part(ScoringStrategy)

    def ignores(self, resource: str) -> bool:
        """Only extended resources can be ignored, which those under kubernetes.io are not."""
        is_extended = "/" in resource and "kubernetes.io/" not in resource
        listed = resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_resource_groups
        return is_extended and listed


class _ResourceStrategy(Slim):
    type: str = ""
    weight: Int64 = 0


class FitPlusArguments(Slim):
    resources: dict[str, _ResourceStrategy] = {}


class ScarceArguments(Slim):
    resources: list[str] = []


class AffinityArguments(Slim):
    added_affinity: NodeAffinity = part(NodeAffinity)


class SpreadArguments(Slim):
    default_constraints: list[SpreadConstraint] = []
    defaulting_type: str = "System"


class PodAffinityArguments(Slim):
    hard_pod_affinity_weight: Int64 = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class PreAllocationConfig(Slim):
    enable_cluster_mode: bool = False
    cluster_label_key: str = ""
    cluster_priority_annotation_key: str = ""


class ReservationArguments(Slim):
    pre_allocation_config: PreAllocationConfig = part(PreAllocationConfig)


def _of(plugin: str, struct: type[Slim]) -> Any:
    return msgspec.field(default_factory=struct, name=plugin)


class Arguments(Slim):
    load: LoadArguments = _of("LoadAwareScheduling", LoadArguments)
    quota: QuotaArguments = _of("ElasticQuota", QuotaArguments)
    gang: GangArguments = _of("Coscheduling", GangArguments)
    reservation: ReservationArguments = _of("Reservation", ReservationArguments)
    numa: NumaArguments = _of("NodeNUMAResource", NumaArguments)
    devices: DeviceArguments = _of("DeviceShare", DeviceArguments)
    fit: FitArguments = _of("NodeResourcesFit", FitArguments)
    affinity: AffinityArguments = _of("NodeAffinity", AffinityArguments)
    spread: SpreadArguments = _of("PodTopologySpread", SpreadArguments)
    pod_affinity: PodAffinityArguments = _of("InterPodAffinity", PodAffinityArguments)
    fit_plus: FitPlusArguments = _of("NodeResourcesFitPlus", FitPlusArguments)
    scarce: ScarceArguments = _of("ScarceResourceAvoidance", ScarceArguments)
    balance: ScoringStrategy = _of("NodeResourcesBalancedAllocation", ScoringStrategy)
