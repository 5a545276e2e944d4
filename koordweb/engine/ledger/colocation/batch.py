"""Batch resources: capacity, less a safety margin, the system's share and what higher priorities use."""

from koordweb.engine.ledger.colocation.budgets import Budget
from koordweb.engine.ledger.colocation.strategy import Strategy
from koordweb.engine.ledger.colocation.working import Tally, Working, percent_of
from koordweb.kube import keys
from koordweb.kube.quantity import NANO, NANOS_PER_MILLI, nanos_per_unit, round_up

CAP_SETTINGS = {keys.CPU: "batchCPUThresholdPercent", keys.MEMORY: "batchMemoryThresholdPercent"}


def batch_policy(resource: str, strategy: Strategy) -> str:
    """An unknown policy means `usage`, and so does `request` for CPU."""
    named = strategy[f"{resource}CalculatePolicy"]
    return str(named) if named == "maxUsageRequest" or (named, resource) == ("request", keys.MEMORY) else "usage"


def batch_working(resource: str, budget: Budget, strategy: Strategy, ratio: float) -> Working:
    policy, capacity = batch_policy(resource, strategy), budget.capacity
    margin_percent = 100 - strategy[f"{resource}ReclaimThresholdPercent"]
    candidates = {"kubelet": budget.kubelet_reserved, "annotation": budget.annotated}
    if policy != "request":
        candidates["system"] = budget.system

    tally = Tally(resource)
    tally.add("capacity", capacity)
    tally.add("safety_margin", -percent_of(resource, capacity, margin_percent), percent=margin_percent)
    # The three describe the same system overhead, so only the largest counts.
    tally.add("reserved", -max(candidates.values()), **{name: round_up(resource, v) for name, v in candidates.items()})
    tally.add("pods", -budget.charges[policy], count=budget.pod_count)
    tally.become("floor", max(0, tally.nanos))
    if (cap := strategy[CAP_SETTINGS[resource]]) is not None:
        tally.become("cap", min(tally.nanos, percent_of(resource, capacity, cap)), percent=cap)
    tally.nanos = tally.amount * nanos_per_unit(resource)
    if resource == keys.CPU and ratio > 1:
        tally.become("normalization", -(-int(tally.amount * 1000 * ratio) // 1000) * NANOS_PER_MILLI, ratio=ratio)
    if taken := budget.third_party * nanos_per_unit(resource) // NANO:
        tally.become("third_party", max(0, tally.nanos - taken))
    return tally.working(policy)
