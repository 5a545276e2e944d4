"""Every difference between releases, by name. Rules ask for a behaviour, never for a number."""

import re
from typing import Any

import msgspec

from koordweb.kube.messages import Message

Version = tuple[int, int, int]


class Upstream(msgspec.Struct, frozen=True):
    """The stock plugins and framework, as of Kubernetes 1.28 unless a row below says otherwise."""

    accepts_sidecars: bool = False
    counts_narrowed_nodes: bool = False
    counts_resized_requests: bool = False
    counts_pod_level_resources: bool = False
    counts_sidecar_ports: bool = False
    oversized_request_is_unresolvable: bool = False
    names_the_taint: bool = True
    prefilter_continues_after_refusal: bool = False
    drops_unknown_node_names: bool = False
    narrows_to_local_volumes: bool = True
    names_the_volume_affinity: bool = False
    rewords_claim_in_use: bool = False
    counts_volume_attachments: bool = False
    allocates_resource_claims: bool = False
    scores_init_images: bool = False
    balances_only_requests: bool = False
    resorts_victims: bool = False


_OLDEST_UPSTREAM, _NEWEST_UPSTREAM = (1, 28), (1, 35)
_UPSTREAM_CHANGES: dict[Version, dict[str, Any]] = {
    (1, 29, 0): {"accepts_sidecars": True},
    (1, 30, 0): {"drops_unknown_node_names": True, "scores_init_images": True},
    (1, 31, 0): {"narrows_to_local_volumes": False},
    (1, 32, 0): {
        "counts_narrowed_nodes": True,
        "prefilter_continues_after_refusal": True,
        "counts_volume_attachments": True,
        "resorts_victims": True,
    },
    (1, 33, 0): {"counts_resized_requests": True, "names_the_volume_affinity": True, "balances_only_requests": True},
    (1, 34, 0): {
        "allocates_resource_claims": True,
        "rewords_claim_in_use": True,
        "counts_pod_level_resources": True,
        "counts_sidecar_ports": True,
        "oversized_request_is_unresolvable": True,
    },
    (1, 34, 3): {"names_the_taint": False},
}


def upstream(version: Version) -> Upstream:
    changes = (row for since, row in _UPSTREAM_CHANGES.items() if since <= version)
    return Upstream(**{name: value for row in changes for name, value in row.items()})


def upstream_assumption(version: Version) -> Message | None:
    """None for a version of Kubernetes that is modelled as it stands."""
    judged = min(max(version[:2], _OLDEST_UPSTREAM), _NEWEST_UPSTREAM)
    if judged == version[:2]:
        return None
    return Message("config.kubernetes-unmodelled", version="{}.{}".format(*version), judged="{}.{}".format(*judged))


class Release(msgspec.Struct, frozen=True):
    """Koordinator, as of v1.8 unless a row below says otherwise."""

    name: str = "v1.8"
    upstream: Upstream = upstream((1, 35, 2))
    chart_prefilters: tuple[str, ...] = (
        "SchedulingHint",
        "Coscheduling",
        "Reservation",
        "NodeNUMAResource",
        "DeviceShare",
        "ElasticQuota",
    )
    chart_filters: tuple[str, ...] = ("Reservation", "LoadAwareScheduling", "NodeNUMAResource", "DeviceShare")
    chart_post_filters: tuple[str, ...] = ("Reservation", "Coscheduling", "ElasticQuota")
    chart_expires_metrics: bool = False
    chart_scores_network: bool = True
    reads_scheduler_name_label: bool = True
    reads_internal_hint: bool = True

    # Load
    estimates_load: bool = True
    """Otherwise only reported usage counts, and reaching a threshold already fails."""
    tunes_load_estimates: bool = True
    """Deadlines, custom factors, system usage in prod mode, and thresholds of zero meaning "off"."""

    # Quotas and gangs
    masks_quota_requests: bool = True
    """Only the resources in a quota's max count, and all of those are compared."""
    knows_quota_switches: bool = True
    """Arguments can stop minimums from being scaled, and spare the default quota's pods from preemption."""
    gang_satisfies_group: bool = True
    schedules_gang_groups: bool = True
    """A group is admitted and tried as one, and Coscheduling may preempt."""
    refines_network_plans: bool = True
    """A gang's plan knows `podCountMultiple` and the network selector, and breaks ties by a domain's ancestors."""

    # Devices
    knows_shared_gpus: bool = True
    """`gpu.shared`, AMD cards, topology-aware allocation, and shares compared just as they were asked for."""
    knows_unshareable_gpus: bool = True
    decodes_own_devices: bool = True
    """PreFilter decodes a pending pod's `device-allocated`, though only a scheduling hint makes it count."""
    knows_gpu_topology: bool = True
    """Partitions and scopes choose the GPUs, and other devices follow. Otherwise a joint allocation is searched for."""
    checks_gpu_vendor: bool = True
    """Only NVIDIA's models have a built-in partition table."""
    scores_shared_gpus: bool = True
    """A shared request takes the best card of its scope, not the last, and `gpu-memory` counts in scores."""
    deals_joint_devices: bool = True
    """Each switch gives one device before any gives a second, and only whole GPUs trust a well-planned node."""

    # Reservations
    knows_reservation_options: bool = True
    """Affinity by name, taints, exact match, the ignored label, held-back amounts and pod limits."""
    tolerates_unschedulable_reservations: bool = True
    hides_reservation_overflow: bool = True
    filters_optional_reservations: bool = True
    tries_unrelated_reservations: bool = True
    policy_conflict_needs_matchable: bool = True
    knows_pre_allocation: bool = True
    knows_pre_allocation_policy: bool = True
    adopts_cpus_and_devices: bool = True
    """A pre-allocating Reservation can take over the CPU set and devices of the pod that it adopts."""
    may_match_used_reservations: bool = True
    frees_used_reserved_ports: bool = True
    counts_reserve_pods_as_owners: bool = False

    # CPU sets
    defers_best_effort_numa: bool = True
    deducts_reserved_cpus_from_zones: bool = True
    tries_zones_for_hints: bool = True
    returns_held_cpus: bool = True
    """Filter counts the CPUs of a matched Reservation, or of a preemption's victims, as free."""

    # koord-manager
    counts_sidecars: bool = True
    knows_static_mid: bool = True
    caps_mid_last: bool = True
    knows_batch_thresholds: bool = True
    accepts_zero_reclaim: bool = True
    mid_follows_usage: bool = True
    knows_default_ratio: bool = True
    counts_unclassed_host_applications: bool = False
    orders_profiles: bool = True
    """ClusterColocationProfiles apply by name, and may have label suffixes."""
    enforces_qos_rules: bool = True
    """Otherwise the pod webhook works out its verdict on QoS classes, and drops it."""
    always_validates_gpus: bool = False
    """Otherwise the pod webhook needs gate ValidatePodDeviceResource for it."""
    checks_quota_keys: bool = True
    """The quota webhook compares the keys of mins, fits a new weight to max, and may let max's keys narrow."""
    checks_quota_use: bool = True


_V1_8 = Release()
_V1_7 = msgspec.structs.replace(
    _V1_8,
    name="v1.7",
    chart_scores_network=False,
    enforces_qos_rules=False,
    refines_network_plans=False,
    upstream=upstream((1, 28, 7)),
    knows_unshareable_gpus=False,
    frees_used_reserved_ports=False,
    may_match_used_reservations=False,
    knows_pre_allocation_policy=False,
    adopts_cpus_and_devices=False,
    reads_internal_hint=False,
    defers_best_effort_numa=False,
    tolerates_unschedulable_reservations=False,
    filters_optional_reservations=False,
    policy_conflict_needs_matchable=False,
    counts_sidecars=False,
    knows_static_mid=False,
    caps_mid_last=False,
)
_V1_6 = msgspec.structs.replace(
    _V1_7,
    name="v1.6",
    always_validates_gpus=True,
    chart_prefilters=("Coscheduling", "Reservation", "NodeNUMAResource", "DeviceShare", "ElasticQuota"),
    chart_post_filters=("Reservation", "Coscheduling", "ElasticQuota", "DefaultPreemption"),
    reads_scheduler_name_label=False,
    tunes_load_estimates=False,
    knows_quota_switches=False,
    checks_gpu_vendor=False,
    decodes_own_devices=False,
    scores_shared_gpus=False,
    deals_joint_devices=False,
    schedules_gang_groups=False,
    deducts_reserved_cpus_from_zones=False,
    hides_reservation_overflow=False,
    knows_pre_allocation=False,
    knows_batch_thresholds=False,
    accepts_zero_reclaim=False,
    orders_profiles=False,
    checks_quota_use=False,
)
_V1_5 = msgspec.structs.replace(
    _V1_6,
    name="v1.5",
    enforces_qos_rules=True,
    always_validates_gpus=False,
    chart_prefilters=("Reservation", "NodeNUMAResource", "DeviceShare", "Coscheduling", "ElasticQuota"),
    chart_filters=("LoadAwareScheduling", "NodeNUMAResource", "DeviceShare", "Reservation"),
    chart_expires_metrics=True,
    estimates_load=False,
    masks_quota_requests=False,
    gang_satisfies_group=False,
    knows_shared_gpus=False,
    knows_gpu_topology=False,
    tries_zones_for_hints=False,
    returns_held_cpus=False,
    counts_reserve_pods_as_owners=True,
    knows_reservation_options=False,
    tries_unrelated_reservations=False,
    mid_follows_usage=False,
    knows_default_ratio=False,
    checks_quota_keys=False,
    counts_unclassed_host_applications=True,
)
RELEASES = {(1, 5): _V1_5, (1, 6): _V1_6, (1, 7): _V1_7, (1, 8): _V1_8}
NEWEST = _V1_8


def parse_version(text: str) -> Version | None:
    found = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?", text)
    return (int(found[1]), int(found[2]), int(found[3] or 0)) if found else None


def nearest(version: Version) -> Release:
    return RELEASES[min(max(version[:2], min(RELEASES)), max(RELEASES))]
