"""Mid resources: what prod pods are predicted to leave unused, and a share of what they never asked for."""

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.colocation.budgets import Budget
from koordweb.engine.ledger.colocation.strategy import Strategy
from koordweb.engine.ledger.colocation.working import Tally, Working, percent_of
from koordweb.kube import keys
from koordweb.kube.quantity import nanos_per_unit, round_up

_SPELLING = {keys.CPU: "CPU", keys.MEMORY: "Memory"}


def mid_working(resource: str, budget: Budget, strategy: Strategy, release: Release) -> Working | None:
    """None where the release publishes nothing without a prediction."""
    if not release.mid_follows_usage and budget.prediction is None:
        return None
    cap_percent = strategy[f"mid{_SPELLING[resource]}ThresholdPercent"]
    base = budget.capacity if release.mid_follows_usage else budget.allocatable
    cap = percent_of(resource, base, cap_percent)
    tally = Tally(resource)

    if strategy["midReclaimMode"] == "static":
        percent = strategy[f"midStatic{_SPELLING[resource]}ReservedPercent"]
        tally.add("static", percent_of(resource, base, percent), percent=percent)
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
        return tally.working("static")

    tally.add("reclaimable", _whole(resource, budget.prediction or 0))
    if release.mid_follows_usage:
        tally.become("unused", min(tally.nanos, _whole(resource, budget.unused)))
    if not release.caps_mid_last:
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
    tally.become("floor", max(0, tally.nanos))
    if release.mid_follows_usage:
        spare, percent = _unallocated(budget), strategy["midUnallocatedPercent"]
        tally.add("unallocated", percent_of(resource, spare, percent), percent=percent, of=round_up(resource, spare))
    if release.caps_mid_last:
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
    return tally.working("prediction")


def _whole(resource: str, nanos: int) -> int:
    return round_up(resource, nanos) * nanos_per_unit(resource)


def _unallocated(budget: Budget) -> int:
    return max(0, budget.capacity - max(budget.prod_system, budget.reserved) - budget.prod_requests)
