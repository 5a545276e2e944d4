"""One module per scheduler plugin. Each judges one pod on all nodes at once, or scores the nodes that pass, or both."""

from collections.abc import Callable, Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome
from koordweb.engine.framework.scores import ScoreOutcome
from koordweb.engine.plugins import (
    coscheduling,
    coscheduling_score,
    device_share,
    dynamic_resources,
    elastic_quota,
    image_locality,
    inter_pod_affinity,
    load_aware_scheduling,
    node_affinity,
    node_numa_resource,
    node_ports,
    node_resources_balanced_allocation,
    node_resources_fit,
    node_resources_fit_plus,
    node_unschedulable,
    pod_topology_spread,
    reservation,
    reservation_score,
    scarce_resource_avoidance,
    scheduling_gates,
    scheduling_hint,
    taint_toleration,
)
from koordweb.engine.plugins.reservation.pre_allocation import with_adopted_cpus, with_adopted_devices
from koordweb.engine.plugins.volumes import binding, limits, restrictions, zone
from koordweb.engine.state.nodesets import NodeSet

Judge = Callable[[CycleState], Iterator[Outcome]]
Scorer = Callable[[CycleState, NodeSet], Iterator[ScoreOutcome]]

PLUGINS: dict[str, Judge] = {
    "SchedulingGates": scheduling_gates.judge,
    "NodeUnschedulable": node_unschedulable.judge,
    "TaintToleration": taint_toleration.judge,
    "NodeAffinity": node_affinity.judge,
    "NodePorts": node_ports.judge,
    "NodeResourcesFit": node_resources_fit.judge,
    "Reservation": reservation.judge,
    "NodeNUMAResource": with_adopted_cpus(node_numa_resource.judge),
    "LoadAwareScheduling": load_aware_scheduling.judge,
    "VolumeRestrictions": restrictions.judge,
    "NodeVolumeLimits": limits.judge,
    "VolumeBinding": binding.judge,
    "VolumeZone": zone.judge,
    "PodTopologySpread": pod_topology_spread.judge,
    "InterPodAffinity": inter_pod_affinity.judge,
    "DynamicResources": dynamic_resources.judge,
    "SchedulingHint": scheduling_hint.judge,
    "Coscheduling": coscheduling.judge,
    "DeviceShare": with_adopted_devices(device_share.judge),
    "ElasticQuota": elastic_quota.judge,
}

SCORERS: dict[str, Scorer] = {
    "TaintToleration": taint_toleration.score,
    "NodeAffinity": node_affinity.score,
    "NodeResourcesFit": node_resources_fit.score,
    "PodTopologySpread": pod_topology_spread.score,
    "InterPodAffinity": inter_pod_affinity.score,
    "NodeResourcesBalancedAllocation": node_resources_balanced_allocation.score,
    "ImageLocality": image_locality.score,
    "LoadAwareScheduling": load_aware_scheduling.score,
    "NodeNUMAResource": node_numa_resource.score,
    "DeviceShare": device_share.score,
    "Reservation": reservation_score.score,
    "Coscheduling": coscheduling_score.score,
    "NodeResourcesFitPlus": node_resources_fit_plus.score,
    "ScarceResourceAvoidance": scarce_resource_avoidance.score,
}
