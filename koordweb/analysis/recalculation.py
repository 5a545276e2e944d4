"""One pass: rebuild the ledgers that are out of date, then explain everything that is pending."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import compress
from time import monotonic, thread_time
from typing import TypeVar

from django.db.models import Q, QuerySet

from koordweb.analysis import rows
from koordweb.analysis.history.demo import invent_past
from koordweb.analysis.history.pods import record_waits
from koordweb.analysis.history.samples import record_sample
from koordweb.analysis.memory import Explained, memory_of
from koordweb.analysis.models import (
    Analysis,
    EquivalenceClass,
    NodeResult,
    PendingResult,
    ReservationResult,
    StoredLedger,
    TotalsSample,
)
from koordweb.analysis.occurring import occurring
from koordweb.analysis.rebuilding import RebuiltLedgers, RebuiltNodes
from koordweb.analysis.replacing import replace
from koordweb.analysis.totals import Totals, cluster_totals
from koordweb.engine.config.installation import SETTINGS_KINDS, Installation, read_installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.pending import agreement, explain_all, waiting
from koordweb.engine.findings import cluster_findings
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.reports.gangs import gang_entries
from koordweb.engine.reports.quota_tree import quota_entries
from koordweb.engine.reports.reservations import reservation_report
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.whatif.placing import blocked_among
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import one_moment, vacuum_analyze
from koordweb.inventory.models import Cluster, FeedState, MirroredObject, NodeMark
from koordweb.jobs.leases import Lease
from koordweb.kube.earlier import not_stored
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import stored
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

T = TypeVar("T")

_RENEW_SECONDS = 5
_NODES_PER_CHUNK = 100
_CROWDED_MARKS, _CROWDED_SECONDS, _UNPRESSED_SECONDS = 300, 0.4, 3.0
"""With so many nodes waiting, a round rebuilds whole nodes for about this long: less while some change is pressing."""
_MOST_LATE_NODES = 1000
"""Their rows wait in memory. Of any more, only the ledgers are built."""
_LONGEST_HURRY_SECONDS = 5.0
"""While changes keep coming, all but verdicts and nodes wait so long."""
_SLOW_SECONDS = 0.1
"""Where explaining all pending pods takes less CPU time than this, nothing needs to wait."""


def installation_of(cluster: Cluster, feeds: list[FeedState]) -> Installation:
    settings = Objects(mirror.restored(mirror.rows_of(cluster).filter(kind__in=SETTINGS_KINDS)))
    unread = {feed.kind: feed.gap for feed in sorted(feeds, key=str) if feed.gap}
    for name in sorted(KINDS.keys() - {feed.kind for feed in feeds}):
        unread[name] = not_stored(name)
    return read_installation(settings, unread=unread, api_version=cluster.api_version, koordinator=cluster.koordinator)


def recalculate(cluster: Cluster, lease: Lease, now: datetime) -> bool:
    """`cluster` must be freshly read: the results include its `revision`, and may include more.

    Returns True if some nodes were left for another pass instead. Does nothing while some kind is neither listed nor
    known to be unavailable.
    """
    feeds = list(cluster.feeds.all())
    if not feeds or not all(feed.settled for feed in feeds):
        return False
    installation = installation_of(cluster, feeds)
    settings_json = stored(installation, order="deterministic")
    analyses = Analysis.objects.filter(cluster=cluster)
    last = analyses.filter(format=rows.FORMAT, revision__gte=0).first()
    same_settings = last is not None and bytes(last.installation_json) == settings_json
    has_rows = analyses.filter(format=rows.FORMAT).exists()
    if not same_settings:
        with lease.writing():
            # Should this pass die, the next must not take the ledgers for those of the last settings.
            analyses.update(revision=-1)
        for chunk in mirror.chunked(sorted(_all_nodes(cluster)), _NODES_PER_CHUNK):
            RebuiltNodes(cluster, chunk, installation, now).write(lease)
    memory = memory_of(cluster)
    is_slow = same_settings and memory.explaining_seconds > _SLOW_SECONDS
    hurries_until = monotonic() + _LONGEST_HURRY_SECONDS * is_slow
    state, behind_since = _caught_up(cluster, installation, lease, now, is_slow)
    while monotonic() < hurries_until and _goes_on(cluster, installation):
        if (hurried := _in_a_hurry(state, memory.explained)) is not memory.explained:
            _store_pending(cluster, hurried, state, lease, has_rows)
        state, behind_since = _caught_up(cluster, installation, lease, now, is_slow)
    started, subjects = thread_time(), waiting(state)
    explanations = list(_renewing(lease, explain_all(subjects, state, rows=0)))
    memory.explaining_seconds = thread_time() - started
    _store_pending(cluster, list(zip(subjects, explanations, strict=True)), state, lease, has_rows)
    totals = _span_nodes(cluster, state, explanations, lease)
    outcome = {
        "format": rows.FORMAT,
        "generation": uuid.uuid4().hex,
        "revision": cluster.revision - bool(behind_since),
        "as_of": min(cluster.synced_at, behind_since) if cluster.synced_at and behind_since else cluster.synced_at,
        "installation_json": settings_json,
        "totals_json": stored(totals),
        "occurring": occurring(cluster),
    }
    with lease.writing():
        Analysis.objects.update_or_create(cluster=cluster, defaults=outcome)
        if cluster.origin == Cluster.Origin.DEMO and not TotalsSample.objects.filter(cluster=cluster).exists():
            invent_past(cluster, totals, installation, now)
        if cluster.synced_at and "Node" not in installation.unread:
            record_sample(cluster, totals, cluster.synced_at)
    if not has_rows:
        vacuum_analyze(PendingResult, EquivalenceClass, NodeResult, StoredLedger, MirroredObject)
    return behind_since is not None


def _goes_on(cluster: Cluster, installation: Installation) -> bool:
    """Whether there are more changes, under the same settings. If so, `cluster` moves on to their revision."""
    latest = Cluster.objects.get(pk=cluster.pk)
    if latest.revision == cluster.revision or installation_of(latest, list(latest.feeds.all())) != installation:
        return False
    cluster.revision, cluster.synced_at = latest.revision, latest.synced_at
    return True


def _caught_up(
    cluster: Cluster, installation: Installation, lease: Lease, now: datetime, may_defer: bool
) -> tuple[ClusterState, datetime | None]:
    """Rebuilds the nodes that have changed, and last, at the state's own moment, those that changed meanwhile.

    Where they crowd in, verdicts go first: only ledgers that lack more than a routine report are sure to be rebuilt.
    The time is then that since which some node has waited for the rest.
    """
    marks = NodeMark.objects.filter(cluster=cluster).order_by("pk")
    pressing = mirror.outdated_ledgers(cluster, by_reports_too=False)
    stale = StoredLedger.objects.filter(cluster=cluster, stale_at__lt=now).values_list("key", flat=True)
    names, started, is_crowded = list(dict.fromkeys((*_nodes_of(marks), *stale))), monotonic(), False
    for chunk in mirror.chunked(names, _NODES_PER_CHUNK):
        if may_defer and len(names) > _CROWDED_MARKS and chunk[0] != names[0]:
            took = monotonic() - started
            if is_crowded := took > _UNPRESSED_SECONDS or (took > _CROWDED_SECONDS and pressing.exists()):
                break
        RebuiltNodes(cluster, chunk, installation, now).write(lease)
    rebuilding, left = (RebuiltLedgers, pressing) if is_crowded else (RebuiltNodes, marks)
    for chunk in mirror.chunked(_nodes_of(pressing), _NODES_PER_CHUNK) if is_crowded else ():
        RebuiltLedgers(cluster, chunk, installation, now).write(lease)
    with one_moment():
        chunks = mirror.chunked(_nodes_of(left)[:_MOST_LATE_NODES], _NODES_PER_CHUNK)
        late = [rebuilding(cluster, chunk, installation, now) for chunk in chunks]
        built = {name: ledger for rebuilt in late for name, ledger in rebuilt.ledgers.items()}
        state = memory_of(cluster).load(cluster, installation, now, built)
    for rebuilt in late:
        rebuilt.write(lease)
    return state, (marks.values_list("since", flat=True).first() or now) if is_crowded else None


def _in_a_hurry(state: ClusterState, earlier: Explained) -> Explained:
    """A pod that was blocked and still is keeps its explanation. `earlier` itself, if every verdict stands."""
    subjects, known = waiting(state), {id(subject): explanation for subject, explanation in earlier}
    blocked = [subject for subject in subjects if id(subject) in known and known[id(subject)].verdict == "blocked"]
    staying = {id(subject) for subject in compress(blocked, blocked_among(blocked, state))}
    others = [subject for subject in subjects if id(subject) not in staying]
    anew = dict(zip(map(id, others), explain_all(others, state, rows=0), strict=True))
    stands = all(key in known and known[key].verdict == own.verdict for key, own in anew.items())
    if stands and len(subjects) == len(earlier):
        return earlier
    return [(subject, anew.get(id(subject)) or known[id(subject)]) for subject in subjects]


def _store_pending(cluster: Cluster, explained: Explained, state: ClusterState, lease: Lease, has_rows: bool) -> None:
    classes, members = rows.pending_rows(cluster.pk, explained)
    if has_rows and "Pod" not in state.installation.unread:
        record_waits(cluster, [explanation for _, explanation in explained], members.differing, lease, state.now)
    replace(lease, classes, members)
    memory_of(cluster).explained = explained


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


def _nodes_of(marks: QuerySet[NodeMark]) -> list[str]:
    return list(marks.values_list("node", flat=True))


def _all_nodes(cluster: Cluster) -> set[str]:
    """Those that have results too, since they may have gone."""
    return {
        *mirror.rows_of(cluster).filter(Q(kind="Node") | Q(kind="Reservation")).values_list("node", flat=True),
        *_nodes_of(NodeMark.objects.filter(cluster=cluster)),
        *StoredLedger.objects.filter(cluster=cluster).values_list("key", flat=True),
        *NodeResult.objects.filter(cluster=cluster).values_list("key", flat=True),
        *ReservationResult.objects.filter(cluster=cluster).values_list("node", flat=True),
    } - {""}


def _renewing(lease: Lease, items: Iterable[T]) -> Iterator[T]:
    due = monotonic() + _RENEW_SECONDS
    for item in items:
        yield item
        if monotonic() > due:
            lease.renew()
            due = monotonic() + _RENEW_SECONDS
