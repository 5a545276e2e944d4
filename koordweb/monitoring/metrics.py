"""Gauges, read from stored results at each scrape. What is not known has no series."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count
from django.urls import reverse
from prometheus_client import CollectorRegistry, Gauge

from koordweb import __version__
from koordweb.accounts.access import Access
from koordweb.analysis.results import Results
from koordweb.analysis.summaries import finding_groups, pending_groups
from koordweb.analysis.teams.routes import reachable_clusters, results_of
from koordweb.engine.findings.catalogue import RULES
from koordweb.engine.reports.gpus import NodeGpus
from koordweb.inventory.models import FeedState
from koordweb.kube import keys
from koordweb.kube.units import unit_of

GAUGES = {
    "cluster_info": ("Always 1. Its url is that of the cluster's overview.", "origin", "url"),
    "cluster_ready": ("Whether the first sync and recalculation have finished.",),
    "sync_age_seconds": ("Since the mirror was last known to be current.",),
    "results_age_seconds": ("Since the results were last known to be current.",),
    "sync_errors": ("Feeds that are failing or forbidden now, and jobs whose last run failed.", "reason"),
    "nodes": ("Nodes in the cluster.",),
    "gpus": ("Healthy GPUs.", "model"),
    "gpus_unhealthy": ("GPUs that their node reports as unhealthy.", "model"),
    "gpus_free": ("GPUs that nobody holds, with the unused parts of shared ones.", "model"),
    "gpu_cards_free": ("GPUs of which nobody holds any part.", "model"),
    "pending_pods": ("Pods that wait for a node, and those without one that could not be read.",),
    "pending_pods_by_cause": ("Pods that wait for a node, by verdict and main cause.", "verdict", "cause"),
    "oldest_pending_pod_age_seconds": ("Since the oldest of them was created.", "verdict", "cause"),
    "pending_pods_by_namespace": ("Pods that wait for a node, in the 100 namespaces that have most.", "namespace"),
    "pending_pods_by_quota": ("Pods that wait for a node, in the 100 ElasticQuotas that have most.", "quota"),
    "findings": ("Objects that have a finding.", "code", "severity"),
    "findings_unchecked": ("Subjects that no finding can speak of, for lack of data.",),
    "reserved_idle": ("Capacity that Reservations hold and no pod uses.", "resource", "unit"),
}
"""The help text, then the labels besides `cluster`."""
_MOST_SPLIT, _REST = 100, "(other)"
_UNITS = {"millicores": ("core", 1000), "bytes": ("byte", 1)}
"""As kube-state-metrics has them."""

Sample = tuple[str, float, tuple[str, ...]]


def registry_for(access: Access, origin: str) -> CollectorRegistry:
    """`origin` is the scheme and host that links begin with."""
    registry = CollectorRegistry()
    Gauge("koordweb_build_info", "Always 1.", ["version"], registry=registry).labels(__version__).set(1)
    gauges = {
        name: Gauge(f"koordweb_{name}", summary, ["cluster", *labels], registry=registry)
        for name, (summary, *labels) in GAUGES.items()
    }
    for cluster in reachable_clusters(access):
        url = origin + reverse("overview", kwargs={"cluster": cluster.name})
        gauges["cluster_info"].labels(cluster.name, cluster.origin, url).set(1)
        for name, value, labels in _samples(results_of(access, cluster, origin.__add__), cluster.now()):
            gauges[name].labels(cluster.name, *labels).set(value)
    return registry


def _samples(results: Results, now: datetime) -> Iterator[Sample]:
    yield "cluster_ready", results.analysis is not None, ()
    if results.cluster.captured_at is None:
        yield from _sync(results, now)
    if results.analysis is None:
        return
    totals = results.analysis.totals
    if not results.gap("Node"):
        yield "nodes", totals.nodes, ()
        yield from _gpus(totals.gpu_models)
    if totals.without_node is not None:
        yield "pending_pods", totals.without_node, ()
        yield from _pending(results, totals.pending_unreadable_pods, now)
        for column in ("namespace", "quota"):
            yield from _split(results, column, totals.pending_unreadable_pods)
    yield "findings_unchecked", len(totals.findings_unchecked), ()
    yield from _findings(results, complete=not totals.findings_unchecked)
    if not results.scope and not results.gap("Reservation", "Pod", "Node"):
        yield from _idle(results)


def _sync(results: Results, now: datetime) -> Iterator[Sample]:
    for name, time in (("sync_age_seconds", results.cluster.synced_at), ("results_age_seconds", results.as_of)):
        if time:
            yield name, _age(time, now), ()
    if results.feeds:
        for state in (FeedState.State.FAILING, FeedState.State.FORBIDDEN):
            yield "sync_errors", sum(feed.state == state for feed in results.shown_feeds), (state.value,)
    yield "sync_errors", len(results.job_errors), ("job",)


def _gpus(models: list[NodeGpus]) -> Iterator[Sample]:
    fields = {"gpus": "cards", "gpus_unhealthy": "unhealthy", "gpus_free": "free", "gpu_cards_free": "free_cards"}
    found = ((name, getattr(own, field), (own.model or "",)) for own in models for name, field in fields.items())
    return (sample for sample in found if sample[1] is not None)


def _pending(results: Results, unreadable: int, now: datetime) -> Iterator[Sample]:
    counts = Counter({("unknown", "unread"): unreadable} if unreadable else {})
    for group in pending_groups(results.pending().filter(kind="Pod"), "cause"):
        labels = group["verdict"], group["cause"]
        counts[labels] += group["count"]
        if group["oldest"]:
            yield "oldest_pending_pod_age_seconds", _age(group["oldest"], now), labels
    yield from (("pending_pods_by_cause", count, labels) for labels, count in counts.items())


def _split(results: Results, column: str, unreadable: int) -> Iterator[Sample]:
    """The largest values of the column, and one series for all the rest."""
    counted = results.pending().filter(kind="Pod").values_list(column).annotate(count=Count("pk"))
    counts = list(counted.order_by("-count", column))
    rest = unreadable + sum(count for _, count in counts[_MOST_SPLIT:])
    for value, count in (*counts[:_MOST_SPLIT], *([(_REST, rest)] if rest else ())):
        yield f"pending_pods_by_{column}", count, (value,)


def _findings(results: Results, complete: bool) -> Iterator[Sample]:
    counts = {(code, str(severity)): 0 for code, severity in RULES.items() if complete}
    counts |= {(group.code, group.severity): group.count for group in finding_groups(results)}
    return (("findings", count, labels) for labels, count in counts.items())


def _idle(results: Results) -> Iterator[Sample]:
    idle = Counter({keys.CPU: 0, keys.MEMORY: 0})
    for row in results.reservations().filter(phase="Available").only("body"):
        if row.report.idle is None:
            return
        idle.update(row.report.idle)
    for resource, amount in idle.items():
        unit, divisor = _UNITS.get(unit_of(resource), ("integer", 1))
        yield "reserved_idle", amount / divisor, (resource, unit)


def _age(time: datetime, now: datetime) -> float:
    return max(0, round((now - time).total_seconds(), 3))
