"""Which nodes a pass rebuilds. Where they change faster than that can be done, verdicts go first."""

from datetime import datetime
from time import monotonic

from django.db.models import Q, QuerySet

from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import NodeResult, ReservationResult, StoredLedger
from koordweb.analysis.rebuilding import RebuiltLedgers, RebuiltNodes
from koordweb.engine.config.installation import Installation
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import fetch, one_moment
from koordweb.inventory.models import Cluster, NodeMark
from koordweb.jobs.leases import Lease

_NODES_PER_CHUNK = 100
_MOST_HELD_LEDGERS = 500
_UNPRESSED_SECONDS = 3.0


def rebuild_all(cluster: Cluster, installation: Installation, lease: Lease, now: datetime) -> None:
    """Every node, and every name that has results, since its node may have gone."""
    names = {
        *mirror.rows_of(cluster).filter(Q(kind="Node") | Q(kind="Reservation")).values_list("node", flat=True),
        *_nodes_of(NodeMark.objects.filter(cluster=cluster)),
        *StoredLedger.objects.filter(cluster=cluster).values_list("key", flat=True),
        *NodeResult.objects.filter(cluster=cluster).values_list("key", flat=True),
        *ReservationResult.objects.filter(cluster=cluster).values_list("node", flat=True),
    }
    for chunk in mirror.chunked(sorted(names - {""}), _NODES_PER_CHUNK):
        RebuiltNodes(cluster, chunk, installation, now).write(lease)


class CaughtUp:
    """The cluster at one revision. Its state has every change but, perhaps, some routine reports.

    What is stored of the last nodes is left for `write`, which verdicts need not wait for.
    """

    def __init__(self, cluster: Cluster, installation: Installation, lease: Lease, now: datetime) -> None:
        self._lease, self._memory = lease, memory_of(cluster)
        rebuild_until_pressed(cluster, installation, lease, now, but=self._memory.pace.nodes)
        lagging = mirror.outdated_ledgers(cluster)
        for chunk in mirror.chunked(_nodes_of(lagging[_MOST_HELD_LEDGERS:]), _NODES_PER_CHUNK):
            RebuiltLedgers(cluster, chunk, installation, now).write(lease)
        self._started = monotonic()
        with one_moment():
            self.revision: int = Cluster.objects.values_list("revision", flat=True).get(pk=cluster.pk)
            waiting, pressing = _waiting(cluster, now)
            self._wanted, left = waiting[: self._memory.pace.nodes], waiting[self._memory.pace.nodes :]
            started = monotonic()
            self._whole = RebuiltNodes(cluster, self._wanted, installation, now)
            self._seconds = monotonic() - started
            self._ledgers = RebuiltLedgers(cluster, [name for name in left if name in pressing], installation, now)
            self.state = self._memory.load(cluster, installation, now, self._whole.ledgers | self._ledgers.ledgers)
            oldest = NodeMark.objects.filter(cluster=cluster).exclude(node__in=self._wanted).order_by("pk")
            self.behind_since = (oldest.values_list("since", flat=True).first() or now) if left else None
            """Since when some node has waited for its rows. None if none does."""

    def write(self) -> None:
        self._ledgers.write(self._lease)
        started = monotonic()
        self._whole.write(self._lease)
        others = started - self._started - self._seconds
        self._memory.pace.rebuilt(len(self._wanted), self._seconds + monotonic() - started, others)


def rebuild_until_pressed(cluster: Cluster, installation: Installation, lease: Lease, now: datetime, but: int) -> bool:
    """All `but` so many of the nodes that wait. False if time, or a change that is no routine report, cut it short."""
    pace, until = memory_of(cluster).pace, monotonic() + _UNPRESSED_SECONDS
    pressed = Cluster.objects.filter(pk=cluster.pk, pressing_revision__gt=pace.revision)
    while monotonic() < until and not pressed.exists():
        if len(names := _waiting(cluster, now)[0]) <= but:
            return True
        RebuiltNodes(cluster, names[: pace.nodes], installation, now).write(lease)
    return False


def _waiting(cluster: Cluster, now: datetime) -> tuple[list[str], set[str]]:
    """The nodes that have changed or whose metric has gone stale, most urgent first. And the pressing ones."""
    marks = NodeMark.objects.filter(cluster=cluster).order_by("pk")
    found = fetch(marks.values_list("node", "pressing_revision", "ledger_revision"))
    stale = StoredLedger.objects.filter(cluster=cluster, stale_at__lt=now).values_list("key", flat=True)
    by_age, pressing = [*stale, *(node for node, *_ in found)], [node for node, new, built in found if new > built]
    # Some of the oldest, so that none waits for ever. Then those that would otherwise be built twice.
    oldest = by_age[: memory_of(cluster).pace.nodes // 4]
    return list(dict.fromkeys((*oldest, *pressing, *(node for node, new, _ in found if new), *by_age))), set(pressing)


def _nodes_of(marks: QuerySet[NodeMark]) -> list[str]:
    return list(marks.values_list("node", flat=True))
