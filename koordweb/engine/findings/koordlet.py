"""Nodes whose usage or CPU topology koordlet has not reported, or no longer does."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from koordweb.engine.findings import commands
from koordweb.engine.findings.ages import SETTLING, has_lasted
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.findings.coverage import has_metrics, has_topologies, unreadable_on
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reporting import Reporting
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET, health
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.quantity import NANO, exact

_READ_LOG = Message("finding.read-koordlet-log")


def check(cluster: ClusterState) -> Iterator[Finding]:
    """Only the other nodes tell a silent koordlet from a kind that was never exported."""
    if health(cluster).koordlet.state == "down":
        # One finding says so, instead of one for every node.
        return
    metrics, topologies = has_metrics(cluster), has_topologies(cluster)
    unread_metrics, unread_topologies = (unreadable_on(cluster, k) for k in ("NodeMetric", "NodeResourceTopology"))
    dates = (ledger.reporting.joined_at for ledger in cluster.ledgers if ledger.reporting)
    founded = min(filter(None, dates), default=cluster.now)
    for ledger in cluster.ledgers:
        if (reporting := ledger.reporting) is None:
            continue
        if metrics:
            yield from _stale(ledger, reporting, cluster)
        if _is_newcomer(reporting.joined_at, founded, cluster.now):
            continue
        if metrics and reporting.reported_at is None and ledger.name not in unread_metrics:
            lack = problem("empty-metric" if reporting.has_metric else "no-metric", advice=_READ_LOG)
            yield from _about(ledger, "metric-missing", lack)
        if topologies and ledger.cpus is None and ledger.name not in unread_topologies:
            lack = problem("empty-topology" if ledger.has_topology else "no-topology", advice=_READ_LOG)
            yield from _about(ledger, "topology-missing", lack)


def _is_newcomer(joined: datetime | None, founded: datetime, now: datetime) -> bool:
    """Nodes that came with the first one have had as long to be reported on as those that have been."""
    return joined is not None and not has_lasted(SETTLING, joined, now) and joined - founded > timedelta(minutes=1)


def _stale(ledger: Ledger, reporting: Reporting, cluster: ClusterState) -> Iterator[Finding]:
    if reporting.reported_at is None or (age := (cluster.now - reporting.reported_at).total_seconds()) <= 60:
        return
    if age > 60 * (minutes := reporting.degrade_minutes(ledger.labels, cluster.installation)):
        found = problem("metric-stale", advice=_READ_LOG, time=reporting.reported_at, minutes=minutes)
        yield from _about(ledger, "metric-stale", found)


def check_node(account: NodeAccount) -> Iterator[Finding]:
    ledger, capacity = account.ledger, exact(account.source.node.status.capacity).get(keys.CPU, 0) // NANO
    if ledger.cpus and capacity and (reported := len(ledger.cpus.machine.cpus)) != capacity:
        yield from _about(ledger, "topology-stale", problem("topology-stale", capacity=capacity, reported=reported))


def _about(ledger: Ledger, code: str, found: Problem) -> list[Finding]:
    command = commands.component_pods(KOORDLET, ledger.name)
    return finding(code, Target("Node", "", ledger.name, ledger.name), found._replace(command=command))
