"""What LoadAwareScheduling expects a pod to use, until its metrics can be trusted."""

import math
import re

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import Percents
from koordweb.kube.arguments import LoadArguments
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
    """What Filter counts for the pod."""
    return score_estimate(pod, priority_class, arguments, release) if release.estimates_load else {}


def score_estimate(pod: Pod, priority_class: str, arguments: LoadArguments, release: Release) -> Amounts:
    """A share of the larger of request and limit, read from the resources of the pod's priority class."""
    pod_level = release.upstream.counts_pod_level_resources
    requests = keys.with_current_names(amounts(pod_requests(pod, pod_level=pod_level)))
    limits = keys.with_current_names(amounts(pod_limits(pod, pod_level=pod_level)))
    names, result = _NAMES_BY_CLASS.get(priority_class), {}
    for resource, factor in _factors(pod, arguments, release).items():
        name = resource if names is None else names.get(resource, "")
        limit = limits.get(name, 0)
        if not release.estimates_load and limit > requests.get(name, 0):
            # A release that estimates only for its score takes such a limit in full.
            result[resource] = limit
        elif stated := max(requests.get(name, 0), limit):
            scaled = round_half_up(float(stated) * factor / 100)
            result[resource] = min(scaled, limit) if limit > 0 else scaled
        else:
            result[resource] = _WHEN_UNSTATED.get(name, 0)
    return result


class Timing(msgspec.Struct, frozen=True, gc=False):
    """In seconds since the epoch."""

    scheduled_at: float | None
    initialized_at: float | None
    after_scheduled: int | None = None
    """The warm-ups that the pod's annotations ask for."""
    after_initialized: int | None = None


def timing_of(pod: Pod) -> Timing:
    times = _since(pod, "PodScheduled"), _since(pod, "Initialized")
    if not (written := pod.metadata.annotations):
        return Timing(*times)
    return Timing(*times, _seconds(written, "after-pod-scheduled"), _seconds(written, "after-initialized"))


def is_fresh(timing: Timing, reported_at: float, interval: int, arguments: LoadArguments, release: Release) -> bool:
    """Whether the metric may not yet show all that the pod will use."""
    if timing.scheduled_at is None or timing.scheduled_at > reported_at - interval:
        return True
    if not release.tunes_load_estimates:
        return False
    warm_up = _warm_up(timing.after_initialized, arguments.estimated_seconds_after_initialized, arguments)
    if warm_up > 0 and timing.initialized_at is not None:
        return timing.initialized_at + warm_up > reported_at
    warm_up = _warm_up(timing.after_scheduled, arguments.estimated_seconds_after_pod_scheduled, arguments)
    return warm_up > 0 and timing.scheduled_at + warm_up > reported_at


def _warm_up(own: int | None, configured: int, arguments: LoadArguments) -> int:
    return own if own is not None and arguments.allow_customize_estimation else configured


def _factors(pod: Pod, arguments: LoadArguments, release: Release) -> Percents:
    factors = arguments.estimated_scaling_factors
    if not release.tunes_load_estimates:
        return {resource: factors.get(resource, 0) for resource in arguments.resource_weights}
    custom = pod.metadata.annotations.get(_CUSTOM + "scaling-factors") if arguments.allow_customize_estimation else None
    return factors | (gojson.decode_or_none(custom, Percents) or {})


def _seconds(annotations: dict[str, str], which: str) -> int | None:
    custom = annotations.get(f"{_CUSTOM}seconds-{which}")
    return int(custom) if custom and re.fullmatch(r"\+?[0-9]{1,18}", custom) else None


def _since(pod: Pod, name: str) -> float | None:
    found = pod.condition(name)
    time = found.last_transition_time if found and found.status == "True" else None
    return time.timestamp() if time else None
