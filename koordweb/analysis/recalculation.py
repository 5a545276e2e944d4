"""One pass: rebuild the ledgers that are out of date, then explain everything that is pending."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from time import monotonic
from typing import TypeVar

import msgspec
from django.db.models import Q

from koordweb.analysis import rows
from koordweb.analysis.models import Analysis, NodeResult, ReservationResult, StoredLedger
from koordweb.analysis.snapshots import memory_of
from koordweb.analysis.totals import add_up
from koordweb.engine.cluster import account_for
from koordweb.engine.explain import agreement, explain_all, waiting
from koordweb.engine.installation import SETTINGS_KINDS, Installation, read_installation
from koordweb.engine.objects import Objects
from koordweb.engine.reports.reservations import reservation_report
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster, FeedState, NodeMark
from koordweb.jobs.leases import Lease
from koordweb.kube.reservations import Reservation

T = TypeVar("T")

_NODES_PER_CHUNK = 100
_RENEW_SECONDS = 5


def installation_of(cluster: Cluster, feeds: Iterable[FeedState]) -> Installation:
    settings = Objects(mirror.restored(mirror.rows_of(cluster).filter(kind__in=SETTINGS_KINDS)))
    unread = {feed.kind: feed.gap for feed in sorted(feeds, key=str) if feed.gap}
    return read_installation(settings, unread=unread, api_version=cluster.api_version, koordinator=cluster.koordinator)


def recalculate(cluster: Cluster, lease: Lease, now: datetime) -> bool:
    """`cluster` must be freshly read: whatever the mirror gains after its `revision` is left to the next pass.

    Returns False, having done nothing, while some kind is neither listed nor known to be unavailable.
    """
    feeds = list(cluster.feeds.all())
    if not feeds or not all(feed.settled for feed in feeds):
        return False
    installation = installation_of(cluster, feeds)
    settings_json = msgspec.json.encode(installation, order="deterministic")
    analyses = Analysis.objects.filter(cluster=cluster)
    last = analyses.filter(format=rows.FORMAT, revision__gte=0).first()
    if last and bytes(last.installation_json) == settings_json:
        names = _changed_nodes(cluster, last.revision, now)
    else:
        names = _all_nodes(cluster)
        with lease.writing():
            # Should this pass die, the next must not take the ledgers for those of the last settings.
            analyses.update(revision=-1)
    for chunk in mirror.chunked(sorted(names), _NODES_PER_CHUNK):
        _rebuild(cluster, chunk, installation, lease, now)

    snapshot, entries = memory_of(cluster).load(cluster, installation, now)
    unbound = (reservation_report(r, installation) for r in snapshot.objects.of(Reservation))
    explanations = list(_renewing(lease, explain_all(waiting(snapshot), snapshot, rows=0)))
    rows.replace(lease, rows.reservation_rows(cluster.pk, [""], unbound), *rows.pending_rows(cluster.pk, explanations))
    outcome = {
        "format": rows.FORMAT,
        "generation": uuid.uuid4().hex,
        "revision": cluster.revision,
        "as_of": cluster.synced_at,
        "installation_json": settings_json,
        "totals_json": msgspec.json.encode(add_up((entry.figures for entry in entries), agreement(explanations))),
    }
    with lease.writing():
        Analysis.objects.update_or_create(cluster=cluster, defaults=outcome)
        NodeMark.objects.filter(cluster=cluster, revision__lte=cluster.revision).delete()
    return True


def _changed_nodes(cluster: Cluster, since: int, now: datetime) -> set[str]:
    marked = NodeMark.objects.filter(cluster=cluster, revision__gt=since).values_list("node", flat=True)
    stale = StoredLedger.objects.filter(cluster=cluster, stale_at__lt=now).values_list("key", flat=True)
    return {*marked, *stale}


def _all_nodes(cluster: Cluster) -> set[str]:
    """Those that have results too, since they may have gone."""
    return {
        *mirror.rows_of(cluster).filter(Q(kind="Node") | Q(kind="Reservation")).values_list("node", flat=True),
        *StoredLedger.objects.filter(cluster=cluster).values_list("key", flat=True),
        *NodeResult.objects.filter(cluster=cluster).values_list("key", flat=True),
        *ReservationResult.objects.filter(cluster=cluster).values_list("node", flat=True),
    } - {""}


def _rebuild(cluster: Cluster, names: list[str], installation: Installation, lease: Lease, now: datetime) -> None:
    accounts, reservations = [], []
    for name, objects in Objects(mirror.restored(mirror.rows_of(cluster).filter(node__in=names))).by_node().items():
        if account := account_for(name, objects, installation, now):
            accounts.append(account)
            reservations += account.reservations()
        else:
            reservations += [reservation_report(orphan, installation) for orphan in objects.of(Reservation)]
    lease.renew()
    rows.replace(
        lease, *rows.node_rows(cluster.pk, names, accounts), rows.reservation_rows(cluster.pk, names, reservations)
    )


def _renewing(lease: Lease, items: Iterable[T]) -> Iterator[T]:
    due = monotonic() + _RENEW_SECONDS
    for item in items:
        yield item
        if monotonic() > due:
            lease.renew()
            due = monotonic() + _RENEW_SECONDS
