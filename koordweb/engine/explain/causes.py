"""The stable codes of causes, and which cause matters most for a pod."""

from koordweb.engine.explain.explanations import Cause
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.state.nodesets import NodeSet, union

CAUSES = {
    # Why there is no verdict, or no node at all.
    "unread": "nodes or pods could not be read",
    "unknown-scheduler": "its scheduler is unknown",
    "unchecked": "a constraint was not evaluated",
    "no-nodes": "the cluster has no nodes",
    # What turns a pod away whatever the node.
    "admission-refused": "Admission would refuse to create it",
    "scheduling-gated": "it waits for its scheduling gates",
    "gang-undefined": "its gang has no minimum",
    "gang-incomplete": "its gang lacks members",
    "quota-exceeded": "its quota has no room",
    "quota-min-exceeded": "its quota's min has no room for a pod that may not be preempted",
    "malformed-annotation": "one of its annotations is malformed",
    "invalid-device-request": "its request for devices is invalid",
    "node-affinity-conflict": "its node affinity contradicts itself",
    "no-common-node": "its constraints name different nodes",
    "named-node-missing": "it names a node that does not exist",
    "no-matching-reservation": "it must use a Reservation, and none matches",
    "reservation-invalid": "the Reservation is invalid",
    "pre-allocation-unsupported": "it cannot pre-allocate as specified",
    "claim-missing": "a volume claim does not exist",
    "claim-lost": "a claim has lost its volume",
    "claim-deleted": "a volume claim is being deleted",
    "claim-of-other-pod": "an ephemeral claim belongs to another pod",
    "claim-unbound": "a volume claim is not bound yet",
    "volume-missing": "a claim's volume does not exist",
    # What rules out a node.
    "other-node-named": "the pod names another node",
    "other-node-hinted": "its scheduling hint names another node",
    "node-cordoned": "the node is cordoned",
    "untolerated-taint": "a taint is not tolerated",
    "node-affinity": "its node selector or affinity does not match",
    "scheduler-node-affinity": "the scheduler's own node affinity does not match",
    "host-port-taken": "a host port is taken",
    "sidecars-unsupported": "this scheduler refuses pods with sidecars",
    "too-many-pods": "no pod slot is free",
    "insufficient-resource": "too little is free",
    "disk-in-use": "its disk is in use",
    "claim-in-use": "its ReadWriteOncePod claim is in use",
    "too-many-volumes": "no more volumes can be attached",
    "volume-on-other-node": "its local volume is on another node",
    "volume-node-affinity": "its volume is out of reach",
    "volume-zone": "its volume is in another zone",
    "no-volume-to-bind": "no volume can be bound or provisioned",
    "insufficient-storage": "too little storage is left",
    "spread-label-missing": "the label that it spreads over is missing",
    "spread-skew": "its spread constraint would be broken",
    "pod-affinity": "the pod that it must be near is elsewhere",
    "pod-anti-affinity": "a pod that it avoids is near",
    "repelled-by-pod": "a pod that avoids it is near",
    "no-reservation-on-node": "no matching Reservation is there",
    "reservation-too-small": "the Reservation has too little left",
    "insufficient-beside-reservations": "too little is free within any one Reservation",
    "reservation-unrelated": "the Reservation holds nothing that it asks for",
    "reservation-terminating": "the Reservation is being deleted",
    "reservation-names-other-node": "the Reservation names another node",
    "reservation-policy-conflict": "a Reservation with a conflicting allocate policy is there",
    "no-pod-to-adopt": "there is no pod to pre-allocate",
    "metric-expired": "the NodeMetric has expired",
    "load-over-threshold": "usage would pass the load threshold",
    "fractional-cpus": "pinned CPUs must be whole",
    "no-cpu-topology": "the CPU topology is missing",
    "bind-policy-conflict": "the CPU bind policies conflict",
    "partial-core": "its CPUs do not fill whole cores",
    "not-enough-cpus": "too few CPUs are left to pin",
    "invalid-amplification": "the amplification ratio is malformed",
    "insufficient-amplified-cpu": "too little cpu is free once pinned CPUs are amplified",
    "numa-policy-conflict": "the NUMA policies conflict",
    "no-numa-zones": "no NUMA zones are reported",
    "numa-zones-short": "the NUMA zones have too little free",
    "numa-unaligned": "no set of NUMA zones satisfies the policy",
    "no-such-device": "there is no such device",
    "no-healthy-device": "no GPU is healthy",
    "insufficient-devices": "too few devices are free",
    "gpu-not-shareable": "the GPU model cannot be shared",
}
"""Each code, in plain words."""


_DELIBERATE = ("NodeUnschedulable", "TaintToleration", "NodeAffinity")


def intended_nodes(cycle: Cycle) -> NodeSet:
    """Those that the pod is meant for. That it is kept off the others is seldom why it waits."""
    kept_off = union(by.outcome.nodes for by in cycle.refusals if by.plugin in _DELIBERATE)
    return cycle.candidates & ~kept_off or cycle.candidates or cycle.state.cluster.everyone


def ruled_out(cycle: Cycle) -> dict[tuple[str, str, str], NodeSet]:
    """By code, plugin and reason, the cause that rules out the most of the intended nodes first."""
    refused: dict[tuple[str, str, str], NodeSet] = {}
    for narrowing in cycle.narrowings:
        left_out = cycle.state.cluster.everyone & ~narrowing.outcome.nodes
        refused[narrowing.outcome.code, narrowing.plugin, narrowing.outcome.description] = left_out
    for by in cycle.refusals:
        key = by.outcome.code, by.plugin, by.outcome.summary or by.outcome.reason
        refused[key] = refused.get(key, 0) | by.outcome.nodes
    intended = intended_nodes(cycle)
    ranked = sorted(refused.items(), key=lambda item: (-(item[1] & intended).bit_count(), -item[1].bit_count()))
    return {key: nodes for key, nodes in ranked if nodes}


def causes(cycle: Cycle) -> list[Cause]:
    total = cycle.state.cluster.size
    return [
        *(Cause(by.outcome.code, by.plugin, by.outcome.reason, total) for by in cycle.rejections),
        *(Cause(*key, nodes.bit_count()) for key, nodes in ruled_out(cycle).items()),
    ]
