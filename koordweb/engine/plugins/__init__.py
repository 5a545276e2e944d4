"""One module per scheduler plugin. Each judges one pod on all nodes at once."""

from collections.abc import Callable, Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome
from koordweb.engine.plugins import (
    coscheduling,
    device_share,
    elastic_quota,
    inter_pod_affinity,
    load_aware_scheduling,
    node_affinity,
    node_numa_resource,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    pod_topology_spread,
    reservation,
    scheduling_gates,
    scheduling_hint,
    taint_toleration,
    unmodelled,
)
from koordweb.engine.plugins.volumes import binding, limits, restrictions, zone

Judge = Callable[[CycleState], Iterator[Outcome]]

PLUGINS: dict[str, Judge] = {
    "SchedulingGates": scheduling_gates.judge,
    "NodeUnschedulable": node_unschedulable.judge,
    "TaintToleration": taint_toleration.judge,
    "NodeAffinity": node_affinity.judge,
    "NodePorts": node_ports.judge,
    "NodeResourcesFit": node_resources_fit.judge,
    "Reservation": reservation.judge,
    "NodeNUMAResource": node_numa_resource.judge,
    "LoadAwareScheduling": load_aware_scheduling.judge,
    "VolumeRestrictions": restrictions.judge,
    "NodeVolumeLimits": limits.judge,
    "VolumeBinding": binding.judge,
    "VolumeZone": zone.judge,
    "PodTopologySpread": pod_topology_spread.judge,
    "InterPodAffinity": inter_pod_affinity.judge,
    "DynamicResources": unmodelled.dynamic_resources,
    "SchedulingHint": scheduling_hint.judge,
    "Coscheduling": coscheduling.judge,
    "DeviceShare": device_share.judge,
    "ElasticQuota": elastic_quota.judge,
}
