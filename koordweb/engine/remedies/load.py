"""Raise a node's load threshold, or lower the limit from which the pod's load is estimated."""

from collections.abc import Iterator
from typing import Any

import msgspec

from koordweb.engine.ledger.load.estimates import round_half_up
from koordweb.engine.remedies.node_annotations import annotating
from koordweb.engine.remedies.resizing import capped
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import classes, gojson, keys
from koordweb.kube.arguments import Aggregated
from koordweb.kube.gojson import with_fields
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import Slim

HIGHEST_THRESHOLD = 98
"""Beyond this a threshold protects nothing."""
_FIELDS = {"plain": "usageThresholds", "prod": "prodUsageThresholds"}


class _Own(Slim):
    aggregated_usage: Aggregated | None = None


def lower_limits(trial: Trial, position: int | None) -> Iterator[Step]:
    """The estimate is a share of the larger of request and limit, so a high limit defeats a lower request."""
    over = {a.resource for found in trial.obstacles(position, ["load-over-threshold"]) for a in found.evidence.amounts}
    names = sorted({name for r in over for name in (r, keys.BATCH.get(r, r), keys.MID.get(r, r))})
    member = trial.written(trial.cycle.state.subject)
    if high := [name for name in names if any(capped(member, name))]:
        changes = trial.on_members(lambda each: (operation for name in high for operation in capped(each, name)))
        text = Message("remedy.lower-limit", resources=high)
        yield Step("lower-limit", text, changes, drawback=Message("drawback.no-burst"))


def raise_threshold(trial: Trial, position: int | None) -> Iterator[Step]:
    """In the node's own annotation, which takes effect at once and touches no other node."""
    if position is None:
        return
    state, ledger = trial.cycle.state, trial.ledger(position)
    load = ledger.load.get(trial.profile.name)
    if not (limits := load.limits(state.classes.priority_class == classes.PROD) if load else None):
        return
    needed = {}
    for over in (a for found in trial.obstacles(position, ["load-over-threshold"]) for a in found.evidence.amounts):
        percent = round_half_up((over.used + over.asked) / limits.gauges[over.resource].total * 100)
        # A release that makes no estimates refuses at the threshold itself.
        needed[over.resource] = percent + (not state.release.estimates_load)
    if not needed or max(needed.values()) > HIGHEST_THRESHOLD or not (source := trial.objects_on(position)):
        return
    # Each part of the annotation replaces the scheduler's whole, so the other resources are repeated.
    thresholds = {resource: gauge.threshold for resource, gauge in limits.gauges.items()} | needed
    written = source.node.metadata.annotations.get(keys.USAGE_THRESHOLDS)
    own = gojson.decode_or_none(written, _Own)
    if limits.mode in _FIELDS:
        fields = {_FIELDS[limits.mode]: thresholds}
    else:
        fields = {"aggregatedUsage": _aggregation(own, trial.profile.arguments.load.aggregated, thresholds)}
    node = Reference("Node", ledger.name)
    rises = [Message("remedy.rise", resource=r, before=limits.gauges[r].threshold, after=n) for r, n in needed.items()]
    text = Message(f"remedy.raise-threshold-{limits.mode}", node=node, rises=rises)
    cost, value = (
        Message("cost.busier", node=node, pods=len(source.pods)),
        with_fields(written if own else None, fields),
    )
    yield annotating(source, keys.USAGE_THRESHOLDS, value, code="raise-load-threshold", text=text, cost=cost)


def _aggregation(own: _Own | None, configured: Aggregated, thresholds: dict[str, int]) -> Any:
    over = own.aggregated_usage if own else None
    used = over if over and over.usage_thresholds and over.usage_aggregation_type else configured
    return msgspec.to_builtins(Aggregated(thresholds, used.usage_aggregation_type, used.usage_aggregated_duration))
