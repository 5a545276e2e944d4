"""A node's reported usage, plus what recently placed pods are expected to add to it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.bound_pods import BoundPod
from koordweb.engine.ledger.load.estimates import is_fresh, score_estimate
from koordweb.kube import classes
from koordweb.kube.arguments import Aggregated, LoadArguments
from koordweb.kube.nodes import NodeMetric, NodeUsage
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, ResourceList, add_into, amounts_of, total
from koordweb.kube.reservations import parse_duration

USAGE, ESTIMATES, ODD = "", "estimates", "odd"
"""What a load rests on: reported usage alone; estimates too; or something that releases read differently."""


class _Reading(msgspec.Struct, gc=False):
    bound: BoundPod
    reported: ResourceList
    reported_as_prod: bool

    @property
    def usage(self) -> Amounts:
        return amounts_of(self.reported)


class Meter:
    def __init__(
        self,
        metric: NodeMetric,
        bound_pods: list[BoundPod],
        pod_of: Callable[[BoundPod], Pod],
        arguments: LoadArguments,
        release: Release,
    ) -> None:
        self.metric, self.arguments, self.release = metric, arguments, release
        self._bound_pods, self._pod_of = bound_pods, pod_of
        self.reported_at = metric.status.update_time.timestamp() if metric.status.update_time else None
        self._known_fresh: list[_Reading] | None = None

    @property
    def basis(self) -> str:
        reported, arguments, over = self.metric.status.node_metric, self.arguments, self.arguments.aggregated
        if reported is None or self.reported_at is None:
            return ODD
        bases = [amounts_of(reported.node_usage.resources)]
        for kind, duration in (
            (over.usage_aggregation_type, over.usage_aggregated_duration),
            (over.score_aggregation_type, over.score_aggregated_duration),
        ):
            if kind:
                by_span = _by_span(reported, kind)
                bases.append(by_span.get(parse_duration(duration) or max(by_span, default=timedelta()), {}))
        if arguments.prod_usage_thresholds or arguments.score_according_prod_usage:
            prod = (reading for reading in self._readings() if reading.bound.classes.priority_class == classes.PROD)
            if any(reading.reported and not reading.reported_as_prod for reading in prod):
                return ODD
        fresh = self._fresh(reported)
        used = total(reading.usage for reading in fresh)
        if not all(bases) or any(amount > base.get(r, 0) for r, amount in used.items() for base in bases):
            return ODD
        return ESTIMATES if fresh else USAGE

    def load(self, mode: str, over: Aggregated | None, *, for_score: bool = False) -> Amounts | None:
        """None where the scheduler has nothing to compare, and lets the pod pass."""
        reported, estimates = self.metric.status.node_metric, for_score or self.release.estimates_load
        if reported is None:
            return None
        if mode == "prod":
            return self._prod_load(reported, estimates)
        base = amounts_of(reported.node_usage.resources)
        if over is not None:
            found = self._aggregate(reported, over.usage_aggregation_type, over.usage_aggregated_duration)
            if found is None:
                return self._without_aggregate(reported) if estimates else None
            base = found
        if not estimates:
            return base
        fresh = self._fresh(reported)
        load = total((base, *map(self._excess, fresh)))
        if not self.release.tunes_load_estimates:
            # The fresh pods' own usage is counted twice where it is more than the node's.
            used = total(reading.usage for reading in fresh)
            add_into(load, {r: used[r] for r in self.arguments.resource_weights if used.get(r, 0) > base.get(r, 0)})
        return load

    def _without_aggregate(self, reported: NodeUsage) -> Amounts:
        if self.release.tunes_load_estimates:
            return total(map(self._estimate, self._bound_pods))
        return total(part for reading in self._fresh(reported) for part in (reading.usage, self._excess(reading)))

    def _prod_load(self, reported: NodeUsage, estimates: bool) -> Amounts:
        tuned = self.release.tunes_load_estimates
        load = amounts_of(reported.system_usage.resources) if tuned and self.arguments.prod_usage_include_sys else {}
        fresh = {id(reading.bound) for reading in self._fresh(reported)}
        for reading in self._readings():
            if reading.bound.classes.priority_class != classes.PROD:
                continue
            if tuned and not reading.reported_as_prod:
                add_into(load, self._estimate(reading.bound))
                continue
            add_into(load, reading.usage)
            if estimates and id(reading.bound) in fresh:
                add_into(load, self._excess(reading))
        return load

    def _aggregate(self, reported: NodeUsage, kind: str, duration: str) -> Amounts | None:
        by_span = _by_span(reported, kind)
        if wanted := parse_duration(duration):
            return by_span.get(wanted) or None
        if not self.release.estimates_load:
            return by_span[max(by_span)] or None if by_span else None
        if not by_span and not self.release.tunes_load_estimates:
            return None
        longest = max((span for span, usage in by_span.items() if usage), default=None)
        return amounts_of(reported.node_usage.resources) if longest is None else by_span[longest]

    def _readings(self) -> Iterator[_Reading]:
        entries = {(entry.namespace, entry.name): entry for entry in self.metric.status.pods_metric}
        for bound in self._bound_pods:
            if entry := entries.get((bound.pod_info.namespace, bound.pod_info.name)):
                yield _Reading(bound, entry.pod_usage.resources, entry.priority == classes.PROD)
            else:
                yield _Reading(bound, {}, False)

    def _fresh(self, reported: NodeUsage) -> list[_Reading]:
        if self._known_fresh is None:
            self._known_fresh = self._find_fresh(reported)
        return self._known_fresh

    def _find_fresh(self, reported: NodeUsage) -> list[_Reading]:
        arguments, release, reported_at = self.arguments, self.release, self.reported_at
        scoring = arguments.aggregated
        kind = "" if release.tunes_load_estimates else scoring.score_aggregation_type
        # A missing aggregate for scoring reaches into the filter too.
        if reported_at is None or (kind and self._aggregate(reported, kind, scoring.score_aggregated_duration) is None):
            return list(self._readings())
        interval = self.metric.spec.metric_collect_policy.report_interval_seconds
        return [
            reading
            for reading in self._readings()
            if not reading.reported or is_fresh(reading.bound.timing, reported_at, interval, arguments, release)
        ]

    def _estimate(self, bound: BoundPod) -> Amounts:
        if bound.estimate is None or bound.estimate[0] != (self.arguments, self.release):
            amounts = score_estimate(self._pod_of(bound), bound.classes.priority_class, self.arguments, self.release)
            bound.estimate = (self.arguments, self.release), amounts
        return bound.estimate[1]

    def _excess(self, reading: _Reading) -> Amounts:
        usage = reading.usage
        return {r: max(0, expected - usage.get(r, 0)) for r, expected in self._estimate(reading.bound).items()}


def _by_span(reported: NodeUsage, kind: str) -> dict[timedelta, Amounts]:
    by_span: dict[timedelta, Amounts] = {}
    for entry in reported.aggregated_node_usages:
        with suppress(ValueError):
            usage = entry.usage.get(kind)
            by_span[parse_duration(entry.duration)] = amounts_of(usage.resources) if usage else {}
    return by_span
