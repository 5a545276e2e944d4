"""What LoadAwareScheduling expects a pod to use, until its metrics can be trusted."""

import math
import re

from koordweb.engine.arguments import LoadArguments
from koordweb.engine.releases import Release
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import Percents
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, amounts
from koordweb.kube.requests import pod_limits, pod_requests

_CUSTOM = keys.SCHEDULING + "load-estimated-"
_NAMES_BY_CLASS = {classes.BATCH: keys.BATCH, classes.MID: keys.MID, classes.FREE: {}}
_WHEN_UNSTATED = {keys.CPU: 250, keys.BATCH_CPU: 250, keys.MEMORY: 200 << 20, keys.BATCH_MEMORY: 200 << 20}


def round_half_up(value: float) -> int:
    whole = math.floor(value)
    return whole + (value - whole >= 0.5)


def estimate(pod: Pod, priority_class: str, arguments: LoadArguments, release: Release) -> Amounts:
    """A share of the larger of request and limit, read from the resources of the pod's priority class."""
    if not release.estimates_load:
        return {}
    pod_level = release.upstream.counts_pod_level_resources
    requests = keys.with_current_names(amounts(pod_requests(pod, pod_level=pod_level)))
    limits = keys.with_current_names(amounts(pod_limits(pod, pod_level=pod_level)))
    names, result = _NAMES_BY_CLASS.get(priority_class), {}
    for resource, factor in _factors(pod, arguments, release).items():
        name = resource if names is None else names.get(resource, "")
        limit = limits.get(name, 0)
        if stated := max(requests.get(name, 0), limit):
            scaled = round_half_up(float(stated) * factor / 100)
            result[resource] = min(scaled, limit) if limit > 0 else scaled
        else:
            result[resource] = _WHEN_UNSTATED.get(name, 0)
    return result


def is_fresh(pod: Pod, reported_at: float, interval: int, arguments: LoadArguments, release: Release) -> bool:
    """Whether the metric may not yet show all that the pod will use. Times are in seconds."""
    scheduled = _since(pod, "PodScheduled")
    if scheduled is None or scheduled > reported_at - interval:
        return True
    if not release.tunes_load_estimates:
        return False
    warm_up = _seconds(pod, "after-initialized", arguments.estimated_seconds_after_initialized, arguments)
    if warm_up > 0 and (initialized := _since(pod, "Initialized")) is not None:
        return initialized + warm_up > reported_at
    warm_up = _seconds(pod, "after-pod-scheduled", arguments.estimated_seconds_after_pod_scheduled, arguments)
    return warm_up > 0 and scheduled + warm_up > reported_at


def _factors(pod: Pod, arguments: LoadArguments, release: Release) -> Percents:
    factors = arguments.estimated_scaling_factors
    if not release.tunes_load_estimates:
        return {resource: factors.get(resource, 0) for resource in arguments.resource_weights}
    custom = pod.metadata.annotations.get(_CUSTOM + "scaling-factors") if arguments.allow_customize_estimation else None
    return factors | (gojson.decode_or_none(custom, Percents) or {})


def _seconds(pod: Pod, which: str, configured: int, arguments: LoadArguments) -> int:
    if not arguments.allow_customize_estimation:
        return configured
    custom = pod.metadata.annotations.get(f"{_CUSTOM}seconds-{which}", "")
    return int(custom) if re.fullmatch(r"\+?[0-9]{1,18}", custom) else configured


def _since(pod: Pod, name: str) -> float | None:
    found = pod.condition(name)
    time = found.last_transition_time if found and found.status == "True" else None
    return time.timestamp() if time else None
