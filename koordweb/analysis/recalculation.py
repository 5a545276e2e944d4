"""One pass: rebuild the nodes that are out of date, explain what is pending, and sum up."""

import uuid
from datetime import datetime, timedelta
from time import thread_time

from koordweb.analysis import rows
from koordweb.analysis.catching_up import CaughtUp, rebuild_all, rebuild_until_pressed
from koordweb.analysis.history.demo import invent_past
from koordweb.analysis.history.samples import record_sample
from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import Analysis, EquivalenceClass, NodeResult, PendingResult, StoredLedger, TotalsSample
from koordweb.analysis.occurring import occurring
from koordweb.analysis.pace import Pace
from koordweb.analysis.replacing import replace
from koordweb.analysis.totals import Totals, cluster_totals
from koordweb.analysis.verdicts import explain_pending, have_same_verdicts, store_pending
from koordweb.engine.config.installation import SETTINGS_KINDS, Installation, read_installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.pending import agreement, waiting
from koordweb.engine.findings import cluster_findings
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.reports.gangs import gang_entries
from koordweb.engine.reports.quota_tree import quota_entries
from koordweb.engine.reports.reservations import reservation_report
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import vacuum_analyze
from koordweb.inventory.models import Cluster, FeedState, MirroredObject
from koordweb.jobs.leases import Lease
from koordweb.kube.earlier import not_stored
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import stored
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation


def installation_of(cluster: Cluster, feeds: list[FeedState]) -> Installation:
    """A feed that is still being listed is taken to succeed."""
    settings = Objects(mirror.restored(mirror.rows_of(cluster).filter(kind__in=SETTINGS_KINDS)))
    unread = {feed.kind: feed.gap for feed in sorted(feeds, key=str) if feed.gap and feed.settled}
    for name in sorted(KINDS.keys() - {feed.kind for feed in feeds}):
        unread[name] = not_stored(name)
    return read_installation(settings, unread=unread, api_version=cluster.api_version, koordinator=cluster.koordinator)


def recalculate(cluster: Cluster, lease: Lease, now: datetime) -> float | None:
    """`cluster` must be freshly read. If work was left for another pass, gives the seconds after which that is due.

    Stores nothing while some kind is neither listed nor known to be unavailable.
    """
    if not (feeds := list(cluster.feeds.all())):
        return None
    installation, analyses = installation_of(cluster, feeds), Analysis.objects.filter(cluster=cluster)
    memory, last = memory_of(cluster), analyses.filter(format=rows.FORMAT).first()
    if not all(feed.settled for feed in feeds):
        return 0 if last is None and memory.bound_pods.read_ahead(cluster, installation) else None
    if last is None or last.revision < 0 or bytes(last.installation_json) != _as_stored(installation):
        with lease.writing():
            # Should this pass die, the next must not take the ledgers for those of the last settings.
            analyses.update(revision=-1)
        memory.pace = Pace()
        rebuild_all(cluster, installation, lease, now)
    elif memory.pace.has_just_finished(cluster.revision, now):
        with lease.writing():
            analyses.update(revision=cluster.revision, as_of=cluster.synced_at)
        return None
    elif rest := memory.pace.seconds_of_rest(cluster.pressing_revision):
        return rest if rebuild_until_pressed(cluster, installation, lease, now, but=0) else 0
    seconds = _pass(cluster, installation, lease, now, has_rows=last is not None)
    if last is None:
        vacuum_analyze(PendingResult, EquivalenceClass, NodeResult, StoredLedger, MirroredObject)
    return seconds


def _pass(cluster: Cluster, installation: Installation, lease: Lease, now: datetime, has_rows: bool) -> float | None:
    memory, nodes = memory_of(cluster), CaughtUp(cluster, installation, lease, now)
    pace, state, started = memory.pace, nodes.state, thread_time()
    pace.finished_at, turns = None, pace.explanations_due(nodes.revision)
    explained = explain_pending(state, memory.explained, turns, lease)
    sums_up = turns is None or pace.are_sums_due
    if is_stored := sums_up or not have_same_verdicts(explained, memory.explained):
        store_pending(cluster, explained, state, lease, has_rows)
    memory.explained, seconds = explained, thread_time() - started
    nodes.write()

    is_partial = bool(turns or nodes.behind_since)
    if sums_up:
        started = thread_time()
        totals = _span_nodes(cluster, state, [explanation for _, explanation in explained], lease)
        as_of = cluster.synced_at and cluster.synced_at - timedelta(seconds=pace.cycle_seconds if turns else 0)
        # The settings are those of `cluster`'s revision. Results that lack some of it claim the one before.
        revision = cluster.revision - is_partial
        _conclude(cluster, state, totals, revision, as_of and min(as_of, nodes.behind_since or as_of), lease)
        pace.summed(None if turns else seconds + thread_time() - started)
    elif is_stored:
        # A new generation has the web processes load the state again, so that a pod's page agrees with the list.
        with lease.writing():
            Analysis.objects.filter(cluster=cluster).update(generation=uuid.uuid4().hex)
    if not is_partial:
        pace.finished_at = now
        return None
    return 0 if nodes.behind_since else pace.cycle_seconds / 2


def _span_nodes(cluster: Cluster, state: ClusterState, explanations: list[Explanation], lease: Lease) -> Totals:
    """The rest of what may change when any node does."""
    installation = state.installation
    unbound = (reservation_report(r, installation) for r in state.objects.of(Reservation))
    replace(
        lease,
        rows.reservation_rows(cluster.pk, [""], unbound),
        rows.finding_rows(cluster.pk, {"": cluster_findings(state)}),
        rows.quota_rows(cluster.pk, quota_entries(state)),
        rows.gang_rows(cluster.pk, gang_entries(state, explanations)),
    )
    upstream, pods = installation.scheduler.release.upstream, (s for s in waiting(state) if isinstance(s, Pod))
    asked = None if "Pod" in installation.unread else [scheduler_requests(pod, upstream) for pod in pods]
    return cluster_totals(memory_of(cluster).figures(cluster), state, agreement(explanations), asked)


def _conclude(
    cluster: Cluster, state: ClusterState, totals: Totals, revision: int, as_of: datetime | None, lease: Lease
) -> None:
    outcome = {
        "format": rows.FORMAT,
        "generation": uuid.uuid4().hex,
        "revision": revision,
        "as_of": as_of,
        "installation_json": _as_stored(state.installation),
        "totals_json": stored(totals),
        "occurring": occurring(cluster),
    }
    with lease.writing():
        Analysis.objects.update_or_create(cluster=cluster, defaults=outcome)
        if cluster.origin == Cluster.Origin.DEMO and not TotalsSample.objects.filter(cluster=cluster).exists():
            invent_past(cluster, totals, state.installation, state.now)
        if cluster.synced_at and "Node" not in state.installation.unread:
            record_sample(cluster, totals, cluster.synced_at)


def _as_stored(installation: Installation) -> bytes:
    return stored(installation, order="deterministic")
