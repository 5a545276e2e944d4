"""The stable codes of causes, and which cause matters most for a pod."""

from typing import NamedTuple

from koordweb.engine.explain.explanations import Cause
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.scheduling.cycle import Cycle, once
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import keys
from koordweb.kube.messages import Message, verbatim

_CODES = (
    # Why there is no verdict, or no node at all.
    "unread",
    "unknown-scheduler",
    "unchecked",
    "no-nodes",
    # What turns a pod away whatever the node.
    "admission-refused",
    "scheduling-gated",
    "gang-undefined",
    "gang-incomplete",
    "network-missing",
    "network-short",
    "quota-exceeded",
    "quota-min-exceeded",
    "malformed-annotation",
    "invalid-device-request",
    "node-affinity-conflict",
    "no-common-node",
    "named-node-missing",
    "no-matching-reservation",
    "reservation-invalid",
    "pre-allocation-unsupported",
    "claim-missing",
    "claim-lost",
    "claim-deleted",
    "claim-of-other-pod",
    "claim-unbound",
    "volume-missing",
    "resource-claim-missing",
    "resource-claim-full",
    "device-class-missing",
    # What rules out a node.
    "other-node-named",
    "other-node-hinted",
    "planned-elsewhere",
    "node-cordoned",
    "untolerated-taint",
    "node-affinity",
    "scheduler-node-affinity",
    "host-port-taken",
    "sidecars-unsupported",
    "too-many-pods",
    "insufficient-resource",
    "disk-in-use",
    "claim-in-use",
    "too-many-volumes",
    "volume-on-other-node",
    "volume-node-affinity",
    "volume-zone",
    "no-volume-to-bind",
    "insufficient-storage",
    "volume-driver-missing",
    "spread-label-missing",
    "spread-skew",
    "pod-affinity",
    "pod-anti-affinity",
    "repelled-by-pod",
    "claims-unallocatable",
    "resource-claim-elsewhere",
    "no-reservation-on-node",
    "reservation-too-small",
    "insufficient-beside-reservations",
    "reservation-unrelated",
    "reservation-terminating",
    "reservation-names-other-node",
    "reservation-policy-conflict",
    "no-pod-to-adopt",
    "metric-expired",
    "load-over-threshold",
    "fractional-cpus",
    "no-cpu-topology",
    "bind-policy-conflict",
    "partial-core",
    "not-enough-cpus",
    "invalid-amplification",
    "insufficient-amplified-cpu",
    "numa-policy-conflict",
    "no-numa-zones",
    "numa-zones-short",
    "numa-unaligned",
    "no-such-device",
    "no-healthy-device",
    "insufficient-devices",
    "devices-apart",
    "gpu-layout-unsupported",
    "gpu-not-shareable",
)
CAUSES = {code: Message(f"cause.{code}") for code in _CODES}
"""Each code, in plain words."""


_DELIBERATE = ("NodeUnschedulable", "TaintToleration", "NodeAffinity")


@once
def intended_nodes(cycle: Cycle) -> NodeSet:
    """Those that the pod is meant for. That it is kept off the others is seldom why it waits."""
    kept_off = union(by.outcome.nodes for by in cycle.refusals if by.plugin in _DELIBERATE)
    reached = cycle.candidates or cycle.state.cluster.everyone
    if (equipped := _equipped_nodes(cycle)) & reached & cycle.state.selected and reached & ~equipped:
        # A pod that wants a GPU is not meant for nodes that have none, even if it may not use the others.
        reached &= equipped & cycle.state.selected
    return (reached & ~kept_off if cycle.candidates else 0) or reached


def _equipped_nodes(cycle: Cycle) -> NodeSet:
    """Those that offer some of every resource that the pod is short of."""
    cluster, is_koordinator = cycle.state.cluster, cycle.state.profile.is_koordinator
    nodes = cluster.everyone
    for refusal in (by.outcome for by in cycle.refusals):
        if refusal.code == "insufficient-resource" and refusal.resource not in (keys.CPU, keys.MEMORY):
            nodes &= cluster.where(offered_on, refusal.resource, is_koordinator)
    return nodes


@reading("allocatable", "published")
def offered_on(ledger: Ledger, resource: str, is_koordinator: bool) -> int:
    return max(0, (ledger.allocatable if is_koordinator else ledger.published).get(resource, 0))


class Obstacle(NamedTuple):
    """One reason for which nodes are ruled out."""

    code: str
    plugin: str
    reason: str | Message
    resource: str = ""


@once
def ruled_out(cycle: Cycle) -> dict[Obstacle, NodeSet]:
    """The nodes that each obstacle rules out, the one that rules out most of the intended nodes first."""
    refused: dict[Obstacle, NodeSet] = {}
    for narrowing in cycle.narrowings:
        left_out = cycle.state.cluster.everyone & ~narrowing.outcome.nodes
        refused[Obstacle(narrowing.outcome.code, narrowing.plugin, narrowing.outcome.description)] = left_out
    for by in cycle.refusals:
        key = Obstacle(by.outcome.code, by.plugin, by.outcome.summary or by.outcome.reason, by.outcome.resource)
        refused[key] = refused.get(key, 0) | by.outcome.nodes
    intended = intended_nodes(cycle)
    ranked = sorted(refused.items(), key=lambda item: (-(item[1] & intended).bit_count(), -item[1].bit_count()))
    return {key: nodes for key, nodes in ranked if nodes}


def causes(cycle: Cycle) -> list[Cause]:
    total = cycle.state.cluster.size
    return [
        *(Cause(by.outcome.code, by.plugin, verbatim(by.outcome.reason), total) for by in cycle.rejections),
        *(
            Cause(code, plugin, verbatim(reason) if isinstance(reason, str) else reason, nodes.bit_count())
            for (code, plugin, reason, _), nodes in ruled_out(cycle).items()
        ),
    ]
