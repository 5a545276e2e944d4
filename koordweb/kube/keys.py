"""Names of the labels, annotations and resources that Koordinator gives meaning to."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

V = TypeVar("V")

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
EPHEMERAL_STORAGE = "ephemeral-storage"
BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH_MEMORY = "kubernetes.io/batch-memory"
MID_CPU = "kubernetes.io/mid-cpu"
MID_MEMORY = "kubernetes.io/mid-memory"
BATCH = {CPU: BATCH_CPU, MEMORY: BATCH_MEMORY}
MID = {CPU: MID_CPU, MEMORY: MID_MEMORY}
RECLAIMED = (BATCH_CPU, BATCH_MEMORY, MID_CPU, MID_MEMORY)

QOS_CLASS = "koordinator.sh/qosClass"
PRIORITY_CLASS = "koordinator.sh/priority-class"
PRIORITY = "koordinator.sh/priority"

NODE = "node.koordinator.sh/"
NODE_RESERVATION = NODE + "reservation"
SYSTEM_QOS = NODE + "system-qos-resource"
CPU_TOPOLOGY = NODE + "cpu-topology"
CPU_BASIC_INFO = NODE + "cpu-basic-info"
POD_CPU_ALLOCS = NODE + "pod-cpu-allocs"
CPU_BIND_POLICY = NODE + "cpu-bind-policy"
NUMA_TOPOLOGY_POLICY = NODE + "numa-topology-policy"
AMPLIFICATION_RATIO = NODE + "resource-amplification-ratio"
RAW_ALLOCATABLE = NODE + "raw-allocatable"
COLOCATION_STRATEGY = NODE + "colocation-strategy"
THIRD_PARTY_ALLOCATIONS = NODE + "thirdPartyAllocations"
NORMALIZATION_ENABLED = NODE + "cpu-normalization-enabled"
KUBELET_CPU_POLICY = "kubelet.koordinator.sh/cpu-manager-policy"

SCHEDULING = "scheduling.koordinator.sh/"
SCHEDULER_NAME = SCHEDULING + "scheduler-name"
USAGE_THRESHOLDS = SCHEDULING + "usage-thresholds"
DEVICE_ALLOCATED = SCHEDULING + "device-allocated"
RESOURCE_SPEC = SCHEDULING + "resource-spec"
LIMIT_RANGER = "kubernetes.io/limit-ranger"
RESOURCE_STATUS = SCHEDULING + "resource-status"
NUMA_TOPOLOGY_SPEC = SCHEDULING + "numa-topology-spec"
RESERVATION_AFFINITY = SCHEDULING + "reservation-affinity"
RESERVATION_ALLOCATED = SCHEDULING + "reservation-allocated"
RESERVATION_IGNORED = SCHEDULING + "reservation-ignored"
RESERVATION_OWNERS = SCHEDULING + "reservation-owners"
RESERVATION_CURRENT_OWNER = SCHEDULING + "reservation-current-owner"
RESTRICTED_OPTIONS = SCHEDULING + "reservation-restricted-options"
EXACT_MATCH = SCHEDULING + "exact-match-reservation"
ADOPTION_PRIORITY = "pod.koordinator.sh/pre-allocatable-priority"
OPERATING_MODE = SCHEDULING + "operating-mode"
RESERVATION_ORDER = SCHEDULING + "reservation-order"
SCHEDULING_HINT = SCHEDULING + "scheduling-hint"
DISABLE_PREEMPTIBLE = SCHEDULING + "disable-preemptible"
EVICTION_COST = SCHEDULING + "eviction-cost"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
DO_NOT_DISRUPT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
    "karpenter.sh/do-not-disrupt": "true",
    "karpenter.sh/do-not-evict": "true",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": None,
}
"""Annotations by which a pod or a node asks to be left alone, with the value that says so. None is any value."""

QUOTA = "quota.scheduling.koordinator.sh/"
QUOTA_NAME = QUOTA + "name"
PREEMPTIBLE = QUOTA + "preemptible"

GPU = "koordinator.sh/gpu"
GPU_CORE = "koordinator.sh/gpu-core"
GPU_MEMORY = "koordinator.sh/gpu-memory"
GPU_MEMORY_RATIO = "koordinator.sh/gpu-memory-ratio"
GPU_SHARED = "koordinator.sh/gpu.shared"
RDMA = "koordinator.sh/rdma"
FPGA = "koordinator.sh/fpga"

_CURRENT_NAMES = {
    "koordinator.sh/batch-cpu": BATCH_CPU,
    "koordinator.sh/batch-memory": BATCH_MEMORY,
    **{
        f"kubernetes.io/{name}": f"koordinator.sh/{name}"
        for name in ("gpu", "gpu-core", "gpu-memory", "gpu-memory-ratio", "rdma", "fpga")
    },
}


def any_reclaimed(resources: Iterable[str]) -> bool:
    """Whether a batch or mid resource is among them, by its current name or a deprecated one."""
    return any(_CURRENT_NAMES.get(name, name) in RECLAIMED for name in resources)


def with_current_names(resources: dict[str, V]) -> dict[str, V]:
    """koord-scheduler renames deprecated resources, unless the new name is already there."""
    if _CURRENT_NAMES.keys().isdisjoint(resources):
        return resources
    return {_current_name(name, resources): value for name, value in resources.items()}


def _current_name(name: str, resources: Mapping[str, object]) -> str:
    current = _CURRENT_NAMES.get(name, name)
    return name if current in resources else current
