"""Nodes whose usage or CPU topology koordlet has not reported, or no longer does."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from koordweb.engine.findings import commands
from koordweb.engine.findings.ages import SETTLING, has_lasted
from koordweb.engine.findings.catalogue import Target, finding
from koordweb.engine.findings.coverage import has_metrics, has_topologies, unreadable_on
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reporting import Reporting
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET, health
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.phrases import moment
from koordweb.kube.quantity import NANO, exact

_ADVICE = "Check that koordlet runs on the node, and read its log."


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
        if metrics and (found := _stale(ledger, reporting, cluster)):
            yield found
        if _is_newcomer(reporting.joined_at, founded, cluster.now):
            continue
        if metrics and reporting.reported_at is None and ledger.name not in unread_metrics:
            lack = "Its NodeMetric has never been filled in" if reporting.has_metric else "It has no NodeMetric"
            evidence = f"{lack}, so it gets no batch or mid resources, and the scheduler cannot see its load."
            yield _about(ledger, "metric-missing", evidence)
        if topologies and ledger.cpus is None and ledger.name not in unread_topologies:
            lack = "Its NodeResourceTopology lists no CPUs" if ledger.has_topology else "It has no NodeResourceTopology"
            yield _about(ledger, "topology-missing", f"{lack}, so pods that need pinned CPUs are refused here.")


def _is_newcomer(joined: datetime | None, founded: datetime, now: datetime) -> bool:
    """Nodes that came with the first one have had as long to be reported on as those that have been."""
    return joined is not None and not has_lasted(SETTLING, joined, now) and joined - founded > timedelta(minutes=1)


def _stale(ledger: Ledger, reporting: Reporting, cluster: ClusterState) -> Finding | None:
    if reporting.reported_at is None or (age := (cluster.now - reporting.reported_at).total_seconds()) <= 60:
        return None
    if age <= 60 * (minutes := reporting.degrade_minutes(ledger.labels, cluster.installation)):
        return None
    evidence = (
        f"Its last report is from {moment(reporting.reported_at)}, more than the {minutes} minutes "
        "after which koord-manager withdraws batch and mid resources. The scheduler has no newer load to go by."
    )
    return _about(ledger, "metric-stale", evidence)


def check_node(account: NodeAccount) -> Iterator[Finding]:
    ledger, capacity = account.ledger, exact(account.source.node.status.capacity).get(keys.CPU, 0) // NANO
    if ledger.cpus and capacity and (reported := len(ledger.cpus.machine.cpus)) != capacity:
        yield _about(
            ledger,
            "topology-stale",
            f"kubelet counts {capacity} CPUs, but pods are pinned by a NodeResourceTopology of {reported}.",
            "If the machine was resized or CPUs went offline, restart whichever of kubelet and koordlet is behind.",
        )


def _about(ledger: Ledger, code: str, evidence: str, advice: str = _ADVICE) -> Finding:
    return finding(code, Target.of_node(ledger.name), evidence, advice, commands.component_pods(KOORDLET, ledger.name))
