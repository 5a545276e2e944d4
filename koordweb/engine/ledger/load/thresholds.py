"""A node's load as LoadAwareScheduling counts it, and the thresholds that apply to it."""

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.load.estimates import round_half_up
from koordweb.engine.ledger.load.meter import ESTIMATES, ODD, USAGE, Meter
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import Percents
from koordweb.kube.arguments import Aggregated
from koordweb.kube.messages import Message
from koordweb.kube.meta import Slim
from koordweb.kube.nodes import Node
from koordweb.kube.quantity import Amounts, ResourceList, amounts_of

_FROM_PROFILE, _FROM_NODE = Message("ledger.from-profile"), Message("ledger.from-annotation", key=keys.USAGE_THRESHOLDS)


class NodeThresholds(Slim):
    usage_thresholds: Percents = {}
    prod_usage_thresholds: Percents = {}
    aggregated_usage: Aggregated | None = None

    @classmethod
    def of(cls, node: Node) -> "NodeThresholds":
        return gojson.decode_or_none(node.metadata.annotations.get(keys.USAGE_THRESHOLDS), NodeThresholds) or cls()

    @property
    def resources(self) -> set[str]:
        aggregated = self.aggregated_usage.usage_thresholds if self.aggregated_usage else ()
        return {*self.usage_thresholds, *self.prod_usage_thresholds, *aggregated}


class Gauge(msgspec.Struct, frozen=True, array_like=True, gc=False):
    threshold: int
    total: int
    load: int
    ceiling: int
    """The highest load whose rounded percentage passes."""

    @classmethod
    def of(cls, threshold: int, total: int, load: int, release: Release) -> "Gauge":
        return cls(threshold, total, load, _ceiling(threshold - (not release.estimates_load), total))


class Limits(msgspec.Struct, frozen=True, gc=False):
    mode: str
    """`plain`, `aggregated` or `prod`."""
    is_annotated: bool
    gauges: dict[str, Gauge]

    @property
    def origin(self) -> Message:
        return _FROM_NODE if self.is_annotated else _FROM_PROFILE

    def plus(self, expected: Amounts) -> "Limits":
        gauges = {r: msgspec.structs.replace(g, load=g.load + expected.get(r, 0)) for r, g in self.gauges.items()}
        return Limits(self.mode, self.is_annotated, gauges)


class ScoredLoad(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the score compares, for the resources that it weighs."""

    totals: Amounts
    ordinary: Amounts
    prod: Amounts | None
    """Where prod pods are scored by prod pods' usage."""

    def plus(self, expected: Amounts, is_prod: bool) -> "ScoredLoad":
        def added(load: Amounts) -> Amounts:
            return {resource: amount + expected.get(resource, 0) for resource, amount in load.items()}

        return ScoredLoad(self.totals, added(self.ordinary), added(self.prod) if self.prod and is_prod else self.prod)


class NodeLoad(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    reported_at: float | None
    """In seconds since the epoch."""
    ordinary: Limits | None = None
    """None where nothing is checked, not even the metric's age."""
    prod: Limits | None = None
    scored: ScoredLoad | None = None
    basis: str = USAGE

    def limits(self, is_prod: bool) -> Limits | None:
        return self.prod if is_prod and self.prod else self.ordinary

    def plus(self, expected: Amounts, is_prod: bool, release: Release) -> "NodeLoad":
        filtered, scored = expected if release.estimates_load else {}, self.scored
        ordinary = self.ordinary and self.ordinary.plus(filtered)
        prod = self.prod.plus(filtered) if self.prod and is_prod else self.prod
        return NodeLoad(
            self.reported_at, ordinary, prod, scored and scored.plus(expected, is_prod), self.basis or ESTIMATES
        )


def node_load(node: Node, allocatable: Amounts, meter: Meter) -> NodeLoad:
    annotations, arguments, release = node.metadata.annotations, meter.arguments, meter.release
    own = NodeThresholds.of(node)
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
            r: Gauge.of(percent, totals[r], load.get(r, 0), release)
            for r, percent in checked.items()
            if load is not None
        }
        return Limits(mode, bool(on_node), gauges)

    if (over := own.aggregated_usage) and over.usage_thresholds and over.usage_aggregation_type:
        ordinary = limits("aggregated", over.usage_thresholds, {}, over)
    elif (over := arguments.aggregated).usage_thresholds and over.usage_aggregation_type:
        ordinary = limits("aggregated", {}, over.usage_thresholds, over)
    else:
        ordinary = limits("plain", own.usage_thresholds, arguments.usage_thresholds)
    prod = limits("prod", own.prod_usage_thresholds, arguments.prod_usage_thresholds)
    basis = ODD if own.resources else meter.basis
    return NodeLoad(meter.reported_at, ordinary, prod, _scored(totals, meter, ordinary), basis)


def _scored(totals: Amounts, meter: Meter, filtered: Limits | None) -> ScoredLoad | None:
    if meter.metric.status.node_metric is None:
        return None
    arguments, own = meter.arguments, meter.arguments.aggregated

    def weighed(amounts: Amounts | None) -> Amounts:
        return {resource: (amounts or {}).get(resource, 0) for resource in arguments.resource_weights}

    is_metered = filtered and filtered.mode == "plain" and filtered.gauges.keys() >= arguments.resource_weights.keys()
    if own.score_aggregation_type:
        over = Aggregated({}, own.score_aggregation_type, own.score_aggregated_duration)
        load = meter.load("aggregated", over, for_score=True)
    elif filtered and is_metered and meter.release.estimates_load:
        load = {resource: gauge.load for resource, gauge in filtered.gauges.items()}
    else:
        load = meter.load("plain", None, for_score=True)
    prod = weighed(meter.load("prod", None, for_score=True)) if arguments.score_according_prod_usage else None
    return ScoredLoad(weighed(totals), weighed(load), prod)


def _ceiling(percent: int, whole: int) -> int:
    """The scheduler divides in doubles, so the exact boundary is sought around the arithmetical one."""
    guess = (2 * percent + 1) * whole // 200
    passing = (load for load in range(guess + 2, guess - 3, -1) if round_half_up(load / whole * 100) <= percent)
    return next(passing, guess)
