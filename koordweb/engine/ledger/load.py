"""A node's load as LoadAwareScheduling counts it, and the thresholds that apply to it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

import msgspec

from koordweb.engine.arguments import Aggregated, LoadArguments
from koordweb.engine.ledger.estimates import estimate, is_fresh, round_half_up
from koordweb.engine.releases import Release
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import Percents
from koordweb.kube.meta import Slim
from koordweb.kube.nodes import Node, NodeMetric, NodeUsage
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, ResourceList, add_into, amounts_of, total
from koordweb.kube.reservations import parse_duration

_FROM_PROFILE = "the scheduler's configuration"


class NodeThresholds(Slim):
    usage_thresholds: Percents = {}
    prod_usage_thresholds: Percents = {}
    aggregated_usage: Aggregated | None = None


class Gauge(msgspec.Struct, frozen=True, array_like=True, gc=False):
    threshold: int
    total: int
    load: int
    ceiling: int
    """The highest load whose rounded percentage passes."""


class Limits(msgspec.Struct, frozen=True, gc=False):
    mode: str
    """`plain`, `aggregated` or `prod`."""
    origin: str
    gauges: dict[str, Gauge]

    def plus(self, expected: Amounts) -> "Limits":
        gauges = {r: msgspec.structs.replace(g, load=g.load + expected.get(r, 0)) for r, g in self.gauges.items()}
        return Limits(self.mode, self.origin, gauges)


class NodeLoad(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    reported_at: float | None
    """In seconds since the epoch."""
    ordinary: Limits | None = None
    """None where nothing is checked, not even the metric's age."""
    prod: Limits | None = None

    def limits(self, is_prod: bool) -> Limits | None:
        return self.prod if is_prod and self.prod else self.ordinary

    def plus(self, expected: Amounts, is_prod: bool) -> "NodeLoad":
        prod = self.prod.plus(expected) if self.prod and is_prod else self.prod
        return NodeLoad(self.reported_at, self.ordinary and self.ordinary.plus(expected), prod)


def node_load(
    node: Node, allocatable: Amounts, metric: NodeMetric, pods: list[Pod], arguments: LoadArguments, release: Release
) -> NodeLoad:
    annotations, meter = node.metadata.annotations, _Meter(metric, pods, arguments, release)
    own = gojson.decode_or_none(annotations.get(keys.USAGE_THRESHOLDS), NodeThresholds) or NodeThresholds()
    totals = allocatable | amounts_of(gojson.decode_or_none(annotations.get(keys.RAW_ALLOCATABLE), ResourceList) or {})

    def limits(mode: str, on_node: Percents, configured: Percents, over: Aggregated | None = None) -> Limits | None:
        thresholds = on_node or configured
        if release.tunes_load_estimates:
            thresholds = {r: percent for r, percent in thresholds.items() if percent and r in arguments.resources}
        if not thresholds:
            return None
        checked = {r: percent for r, percent in sorted(thresholds.items()) if percent and totals.get(r, 0) > 0}
        load = meter.load(mode, over) if checked else None
        gauges = {
            r: Gauge(percent, totals[r], load.get(r, 0), _ceiling(percent - (not release.estimates_load), totals[r]))
            for r, percent in checked.items()
            if load is not None
        }
        return Limits(mode, f"annotation {keys.USAGE_THRESHOLDS}" if on_node else _FROM_PROFILE, gauges)

    if (over := own.aggregated_usage) and over.usage_thresholds and over.usage_aggregation_type:
        ordinary = limits("aggregated", over.usage_thresholds, {}, over)
    elif (over := arguments.aggregated).usage_thresholds and over.usage_aggregation_type:
        ordinary = limits("aggregated", {}, over.usage_thresholds, over)
    else:
        ordinary = limits("plain", own.usage_thresholds, arguments.usage_thresholds)
    prod = limits("prod", own.prod_usage_thresholds, arguments.prod_usage_thresholds)
    return NodeLoad(meter.reported_at, ordinary, prod)


def _ceiling(percent: int, whole: int) -> int:
    """The scheduler divides in doubles, so the exact boundary is sought around the arithmetical one."""
    guess = (2 * percent + 1) * whole // 200
    passing = (load for load in range(guess + 2, guess - 3, -1) if round_half_up(load / whole * 100) <= percent)
    return next(passing, guess)


class _Tenant(msgspec.Struct, gc=False):
    pod: Pod
    reported: ResourceList
    reported_as_prod: bool

    @property
    def usage(self) -> Amounts:
        return amounts_of(self.reported)


class _Meter:
    """Reported usage, plus what recently placed pods are expected to add to it."""

    def __init__(self, metric: NodeMetric, pods: list[Pod], arguments: LoadArguments, release: Release) -> None:
        self.metric, self.pods, self.arguments, self.release = metric, pods, arguments, release
        self.reported_at = metric.status.update_time.timestamp() if metric.status.update_time else None

    def load(self, mode: str, over: Aggregated | None) -> Amounts | None:
        """None where the scheduler has nothing to compare, and lets the pod pass."""
        reported = self.metric.status.node_metric
        if reported is None:
            return None
        if mode == "prod":
            return self._prod_load(reported)
        base = amounts_of(reported.node_usage.resources)
        if over is not None:
            found = self._aggregate(reported, over.usage_aggregation_type, over.usage_aggregated_duration)
            if found is None:
                return self._without_aggregate(reported)
            base = found
        if not self.release.estimates_load:
            return base
        fresh = [tenant for tenant in self._tenants() if self._is_fresh(tenant, reported)]
        load = total((base, *map(self._excess, fresh)))
        if not self.release.tunes_load_estimates:
            # The fresh pods' own usage is counted twice where it is more than the node's.
            used = total(tenant.usage for tenant in fresh)
            add_into(load, {r: used[r] for r in self.arguments.resource_weights if used.get(r, 0) > base.get(r, 0)})
        return load

    def _without_aggregate(self, reported: NodeUsage) -> Amounts | None:
        if not self.release.estimates_load:
            return None
        if self.release.tunes_load_estimates:
            return total(self._estimate(pod) for pod in self.pods)
        fresh = (tenant for tenant in self._tenants() if self._is_fresh(tenant, reported))
        return total(part for tenant in fresh for part in (tenant.usage, self._excess(tenant)))

    def _prod_load(self, reported: NodeUsage) -> Amounts:
        tuned = self.release.tunes_load_estimates
        load = amounts_of(reported.system_usage.resources) if tuned and self.arguments.prod_usage_include_sys else {}
        for tenant in self._tenants():
            if classes.classify(tenant.pod).priority_class != classes.PROD:
                continue
            if tuned and not tenant.reported_as_prod:
                add_into(load, self._estimate(tenant.pod))
                continue
            add_into(load, tenant.usage)
            if self._is_fresh(tenant, reported):
                add_into(load, self._excess(tenant))
        return load

    def _aggregate(self, reported: NodeUsage, kind: str, duration: str) -> Amounts | None:
        by_span: dict[timedelta, Amounts] = {}
        for entry in reported.aggregated_node_usages:
            with suppress(ValueError):
                usage = entry.usage.get(kind)
                by_span[parse_duration(entry.duration)] = amounts_of(usage.resources) if usage else {}
        if wanted := parse_duration(duration):
            return by_span.get(wanted) or None
        if not self.release.estimates_load:
            return by_span[max(by_span)] or None if by_span else None
        if not by_span and not self.release.tunes_load_estimates:
            return None
        longest = max((span for span, usage in by_span.items() if usage), default=None)
        return amounts_of(reported.node_usage.resources) if longest is None else by_span[longest]

    def _tenants(self) -> Iterator[_Tenant]:
        entries = {(entry.namespace, entry.name): entry for entry in self.metric.status.pods_metric}
        for pod in self.pods:
            if entry := entries.get((pod.metadata.namespace, pod.metadata.name)):
                yield _Tenant(pod, entry.pod_usage.resources, entry.priority == classes.PROD)
            else:
                yield _Tenant(pod, {}, False)

    def _is_fresh(self, tenant: _Tenant, reported: NodeUsage) -> bool:
        if not tenant.reported or self.reported_at is None:
            return True
        scoring = self.arguments.aggregated
        kind = "" if self.release.tunes_load_estimates else scoring.score_aggregation_type
        if kind and self._aggregate(reported, kind, scoring.score_aggregated_duration) is None:
            # A missing aggregate for scoring reaches into the filter too.
            return True
        interval = self.metric.spec.metric_collect_policy.report_interval_seconds
        return is_fresh(tenant.pod, self.reported_at, interval, self.arguments, self.release)

    def _estimate(self, pod: Pod) -> Amounts:
        return estimate(pod, classes.classify(pod).priority_class, self.arguments, self.release)

    def _excess(self, tenant: _Tenant) -> Amounts:
        usage = tenant.usage
        return {r: max(0, expected - usage.get(r, 0)) for r, expected in self._estimate(tenant.pod).items()}
