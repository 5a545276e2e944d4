"""Everything that is stored of single nodes, worked out again from the mirror."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import QuerySet

from koordweb.analysis import rows
from koordweb.analysis.history.batch import BatchRecorder
from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import NodeResult, StoredLedger
from koordweb.analysis.replacing import Columns, Replacement, replace
from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import node_findings
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.reservations import ReservationReport, reservation_report
from koordweb.inventory.bulk_sql import one_moment
from koordweb.inventory.models import Cluster, NodeMark
from koordweb.jobs.leases import Lease
from koordweb.kube.messages import stored
from koordweb.kube.objects import Objects
from koordweb.kube.reservations import Reservation


class RebuiltLedgers:
    """Some nodes' ledgers as they are now. Writing them is a step of its own, since a moment only reads."""

    def __init__(self, cluster: Cluster, names: list[str], installation: Installation, now: datetime) -> None:
        self._cluster, self._names, self._installation, self._now = cluster, names, installation, now
        self._memory = memory_of(cluster)
        self.ledgers: dict[str, Ledger | None] = dict.fromkeys(names)
        """None for a node that has gone."""
        self._ledger_columns: dict[str, Columns] = {}
        if names:
            with one_moment():
                self._revision = Cluster.objects.values_list("revision", flat=True).get(pk=cluster.pk)
                for source, objects in self._memory.bound_pods.read(cluster, names, installation):
                    self._add(source, objects)

    def write(self, lease: Lease) -> None:
        if self._names:
            self._write(lease)

    def _add(self, source: NodeObjects | None, objects: Objects) -> None:
        if source:
            self._keep(build_ledger(source), None)

    def _keep(self, ledger: Ledger, stale_at: datetime | None) -> None:
        self.ledgers[ledger.name] = ledger
        self._ledger_columns[ledger.name] = {"stale_at": stale_at, "body": self._memory.ledger_texts.written(ledger)}

    def _write(self, lease: Lease) -> None:
        self._replace(lease, then=[lambda: self._marks().update(ledger_revision=self._revision)])

    def _replace(self, lease: Lease, *others: Replacement[Any], then: list[Callable[[], object]]) -> None:
        own = rows.node_rows(StoredLedger, self._cluster.pk, self._names, self._ledger_columns)
        replace(lease, own, *others, then=then)
        self._memory.expect({digest: ledger for name, digest in own.digests.items() if (ledger := self.ledgers[name])})

    def _marks(self, **conditions: int) -> QuerySet[NodeMark]:
        # A mark that the sync has locked is about to be raised. To wait for it could deadlock with the sync.
        own = NodeMark.objects.filter(cluster=self._cluster, node__in=self._names, **conditions)
        return NodeMark.objects.filter(pk__in=own.select_for_update(skip_locked=True))


class RebuiltNodes(RebuiltLedgers):
    """With their reports, findings and history. What reads no more objects is worked out only when it is written."""

    def __init__(self, cluster: Cluster, names: list[str], installation: Installation, now: datetime) -> None:
        self._accounts: list[NodeAccount] = []
        self._findings = {name: list[Finding]() for name in names}
        self._reservations: list[ReservationReport] = []
        super().__init__(cluster, names, installation, now)

    def _add(self, source: NodeObjects | None, objects: Objects) -> None:
        if source is None:
            self._reservations += [reservation_report(own, self._installation) for own in objects.of(Reservation)]
            return
        self._accounts.append(account := NodeAccount(source, self._now))
        self._keep(account.ledger, account.colocation.stale_at)
        self._findings[source.node.name] = node_findings(account)

    def _write(self, lease: Lease) -> None:
        cluster, names, columns = self._cluster, self._names, {}
        history = BatchRecorder(cluster, names, self._now)
        while self._accounts:
            account = self._accounts.pop()
            columns[account.ledger.name] = rows.node_columns(account.report()) | {"tallies": stored(account.tallies())}
            history.note(account)
            self._reservations += account.reservations()
        self._replace(
            lease,
            rows.node_rows(NodeResult, cluster.pk, names, columns),
            rows.reservation_rows(cluster.pk, names, self._reservations),
            rows.finding_rows(cluster.pk, self._findings),
            then=[
                partial(history.write, nodes_known="Node" not in self._installation.unread),
                self._marks(revision__lte=self._revision).delete,
            ],
        )
