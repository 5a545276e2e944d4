"""Mid resources: what prod pods are predicted to leave unused, and a share of what they never asked for."""

from koordweb.engine.ledger.strategy import Strategy
from koordweb.engine.ledger.usage import NodeUse
from koordweb.engine.ledger.working import Tally, Working, percent_of
from koordweb.engine.releases import Release
from koordweb.kube import classes, keys
from koordweb.kube.quantity import exact, nanos_per_unit, round_up

_SPELLING = {keys.CPU: "CPU", keys.MEMORY: "Memory"}


def mid_working(resource: str, use: NodeUse, strategy: Strategy, release: Release) -> Working | None:
    """None where the release publishes nothing without a prediction."""
    prediction = exact(use.status.prod_reclaimable_metric.resource.resources)
    if not release.mid_follows_usage and not prediction:
        return None
    cap_percent = strategy[f"mid{_SPELLING[resource]}ThresholdPercent"]
    base = (use.capacity if release.mid_follows_usage else use.allocatable).get(resource, 0)
    cap = percent_of(resource, base, cap_percent)
    tally = Tally(resource)

    if strategy["midReclaimMode"] == "static":
        percent = strategy[f"midStatic{_SPELLING[resource]}ReservedPercent"]
        tally.add("static", percent_of(resource, base, percent), percent=percent)
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
        return tally.working("static")

    tally.add("reclaimable", _whole(resource, prediction.get(resource, 0)))
    if release.mid_follows_usage:
        tally.become("unused", min(tally.nanos, _unused(resource, use)))
    if not release.caps_mid_last:
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
    tally.become("floor", max(0, tally.nanos))
    if release.mid_follows_usage:
        spare, percent = _unallocated(resource, use), strategy["midUnallocatedPercent"]
        tally.add("unallocated", percent_of(resource, spare, percent), percent=percent, of=round_up(resource, spare))
    if release.caps_mid_last:
        tally.become("cap", min(tally.nanos, cap), percent=cap_percent)
    return tally.working("prediction")


def _whole(resource: str, nanos: int) -> int:
    return round_up(resource, nanos) * nanos_per_unit(resource)


def _unused(resource: str, use: NodeUse) -> int:
    used = exact(use.reported.node_usage.resources)
    if keys.CPU not in used or keys.MEMORY not in used:
        return 0
    return _whole(resource, use.capacity.get(resource, 0) - used[resource])


def _unallocated(resource: str, use: NodeUse) -> int:
    prod = sum(pod.request.get(resource, 0) for pod in use.contributors if pod.priority_class == classes.PROD)
    system = max(use.system(resource, {classes.PROD}), use.reserved(resource))
    return max(0, use.capacity.get(resource, 0) - system - prod)
