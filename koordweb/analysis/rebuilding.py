"""Everything that is stored of single nodes, worked out again from the mirror."""

from datetime import datetime

from koordweb.analysis import rows
from koordweb.analysis.history.batch import BatchRecorder
from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import NodeResult, StoredLedger
from koordweb.analysis.replacing import Columns, replace
from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import node_findings
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.reservations import ReservationReport, reservation_report
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import one_moment
from koordweb.inventory.models import Cluster, NodeMark
from koordweb.jobs.leases import Lease
from koordweb.kube.messages import stored
from koordweb.kube.reservations import Reservation

NODES_PER_CHUNK = 100


class Rebuilt:
    """Some nodes as they are now. They are written apart from being worked out, since nothing is within a moment."""

    def __init__(self, cluster: Cluster, names: list[str], installation: Installation, now: datetime) -> None:
        self._cluster, self._names, self._installation = cluster, names, installation
        self._memory, self._history = memory_of(cluster), BatchRecorder(cluster, names, now)
        self.ledgers: dict[str, Ledger | None] = dict.fromkeys(names)
        """None for a node that has gone."""
        self._ledger_columns: dict[str, Columns] = {}
        self._node_columns: dict[str, Columns] = {}
        self._findings = {name: list[Finding]() for name in names}
        self._reservations: list[ReservationReport] = []
        with one_moment():
            self._revision = Cluster.objects.values_list("revision", flat=True).get(pk=cluster.pk)
            for source, objects in self._memory.bound_pods.read(cluster, names, installation):
                if source:
                    self._add(NodeAccount(source, now))
                else:
                    self._reservations += [reservation_report(own, installation) for own in objects.of(Reservation)]

    def _add(self, account: NodeAccount) -> None:
        name, body = account.ledger.name, self._memory.ledger_texts.written(account.ledger)
        self.ledgers[name] = account.ledger
        self._ledger_columns[name] = {"stale_at": account.colocation.stale_at, "body": body}
        self._node_columns[name] = rows.node_columns(account.report()) | {"tallies": stored(account.tallies())}
        self._findings[name] = node_findings(account)
        self._history.note(account)
        self._reservations += account.reservations()

    def write(self, lease: Lease) -> None:
        cluster, names = self._cluster, self._names
        replace(
            lease,
            ledger_rows := rows.node_rows(StoredLedger, cluster.pk, names, self._ledger_columns),
            rows.node_rows(NodeResult, cluster.pk, names, self._node_columns),
            rows.reservation_rows(cluster.pk, names, self._reservations),
            rows.finding_rows(cluster.pk, self._findings),
        )
        self._memory.expect({d: ledger for name, d in ledger_rows.digests.items() if (ledger := self.ledgers[name])})
        self._history.write(lease, nodes_known="Node" not in self._installation.unread)
        with lease.writing():
            # A mark that the sync has locked is about to be raised. To wait for it could deadlock with the sync.
            met = NodeMark.objects.filter(cluster=cluster, node__in=names, revision__lte=self._revision)
            NodeMark.objects.filter(pk__in=met.select_for_update(skip_locked=True)).delete()


def rebuild(cluster: Cluster, names: list[str], installation: Installation, lease: Lease, now: datetime) -> None:
    for chunk in mirror.chunked(names, NODES_PER_CHUNK):
        Rebuilt(cluster, chunk, installation, now).write(lease)
