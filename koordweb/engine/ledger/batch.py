"""Batch resources: capacity, less a safety margin, the system's share and what higher priorities use."""

from koordweb.engine.ledger.strategy import Strategy
from koordweb.engine.ledger.usage import NodeUse
from koordweb.engine.ledger.working import Tally, Working, percent_of
from koordweb.engine.releases import Release
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import ThirdPartyAllocations
from koordweb.kube.nodes import Node
from koordweb.kube.quantity import NANO, NANOS_PER_MILLI, exact, nanos_per_unit, round_up

CAP_SETTINGS = {keys.CPU: "batchCPUThresholdPercent", keys.MEMORY: "batchMemoryThresholdPercent"}


def batch_policy(resource: str, strategy: Strategy) -> str:
    """An unknown policy means `usage`, and so does `request` for CPU."""
    named = strategy[f"{resource}CalculatePolicy"]
    return str(named) if named == "maxUsageRequest" or (named, resource) == ("request", keys.MEMORY) else "usage"


def batch_working(
    resource: str, node: Node, use: NodeUse, strategy: Strategy, ratio: float, release: Release
) -> Working:
    policy = batch_policy(resource, strategy)
    capacity = use.capacity.get(resource, 0)
    margin_percent = 100 - strategy[f"{resource}ReclaimThresholdPercent"]
    candidates = {"kubelet": use.kubelet_reserved(resource), "annotation": use.annotated.get(resource, 0)}
    if policy != "request":
        candidates["system"] = use.system(resource, use.high_host_classes(release))

    tally = Tally(resource)
    tally.add("capacity", capacity)
    tally.add("safety_margin", -percent_of(resource, capacity, margin_percent), percent=margin_percent)
    # The three describe the same system overhead, so only the largest counts.
    tally.add("reserved", -max(candidates.values()), **{name: round_up(resource, v) for name, v in candidates.items()})
    tally.add("pods", -sum(pod.charge(resource, policy) for pod in use.contributors), count=len(use.contributors))
    tally.become("floor", max(0, tally.nanos))
    if (cap := strategy[CAP_SETTINGS[resource]]) is not None:
        tally.become("cap", min(tally.nanos, percent_of(resource, capacity, cap)), percent=cap)
    tally.nanos = tally.amount * nanos_per_unit(resource)
    if resource == keys.CPU and ratio > 1:
        tally.become("normalization", -(-int(tally.amount * 1000 * ratio) // 1000) * NANOS_PER_MILLI, ratio=ratio)
    if taken := _third_party(node, keys.BATCH[resource]) * nanos_per_unit(resource) // NANO:
        tally.become("third_party", max(0, tally.nanos - taken))
    return tally.working(policy)


def _third_party(node: Node, batch_resource: str) -> int:
    found = gojson.decode_or_none(node.metadata.annotations.get(keys.THIRD_PARTY_ALLOCATIONS), ThirdPartyAllocations)
    allocations = found.allocations if found else []
    return sum(exact(a.resources).get(batch_resource, 0) for a in allocations if a.priority == classes.BATCH)
