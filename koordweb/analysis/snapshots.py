"""Each process keeps a cluster's ledgers in memory, and rereads only those that have changed."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from koordweb.analysis.models import Analysis, NodeResult, StoredLedger
from koordweb.analysis.totals import NodeFigures
from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.objects import Objects
from koordweb.engine.snapshot import Snapshot
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.kube.meta import KubeObject

T = TypeVar("T")

_OLDEST_CLOCK = timedelta(seconds=10)
_LEDGER = msgspec.json.Decoder(Ledger)


class _DecodedRows(Generic[T]):
    def __init__(self, decode: Callable[..., T], *columns: str) -> None:
        self._decode, self._columns = decode, columns
        self._known: dict[int, tuple[int, T]] = {}

    def refresh(self, rows: QuerySet[Any]) -> list[T]:
        digests = dict(rows.values_list("pk", "digest"))
        known = {pk: found for pk, found in self._known.items() if digests.get(pk) == found[0]}
        for chunk in mirror.chunked(digests.keys() - known.keys()):
            for pk, digest, *columns in rows.model.objects.filter(pk__in=chunk).values_list(
                "pk", "digest", *self._columns
            ):
                known[pk] = digest, self._decode(*columns)
        self._known = known
        return [value for _, value in known.values()]


class ClusterMemory:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._ledgers: _DecodedRows[Ledger] = _DecodedRows(self._ledger, "body")
        self._figures = _DecodedRows(msgspec.json.Decoder(NodeFigures).decode, "figures_json")
        self._unplaced: _DecodedRows[KubeObject] = _DecodedRows(mirror.restore, "kind", "body", "unreadable")
        self._unreadable: _DecodedRows[KubeObject] = _DecodedRows(mirror.restore, "kind", "body", "unreadable")
        self._shared: dict[Any, Any] = {}
        self._latest: tuple[str, Snapshot] | None = None

    def load(self, cluster: Cluster, installation: Installation, now: datetime) -> Snapshot:
        rows = mirror.rows_of(cluster)
        with self._lock:
            ledgers = self._ledgers.refresh(StoredLedger.objects.filter(cluster=cluster))
            objects = self._unplaced.refresh(rows.filter(node="")) + self._unreadable.refresh(
                rows.filter(unreadable=True)
            )
            self._shared.clear()
        return Snapshot(ledgers, Objects(objects), installation, now)

    def figures(self, cluster: Cluster) -> list[NodeFigures]:
        with self._lock:
            return self._figures.refresh(NodeResult.objects.filter(cluster=cluster))

    def snapshot(self, cluster: Cluster, analysis: Analysis) -> Snapshot:
        with self._lock:
            now = timezone.now()
            if not self._latest or self._latest[0] != analysis.generation or now - self._latest[1].now > _OLDEST_CLOCK:
                self._latest = analysis.generation, self.load(cluster, analysis.installation, now)
            return self._latest[1]

    def _ledger(self, body: bytes) -> Ledger:
        """Replicas have equal labels and requests, and like machines equal topologies: one copy of each will do."""
        ledger, shared = _LEDGER.decode(body), self._shared
        for resident in ledger.residents:
            resident.labels = shared.setdefault(tuple(resident.labels.items()), resident.labels)
            resident.requests = shared.setdefault(tuple(resident.requests.items()), resident.requests)
        if cpus := ledger.cpus:
            cpus.topology_json = shared.setdefault(cpus.topology_json, cpus.topology_json)
        return ledger


_memories: dict[int, ClusterMemory] = {}


def memory_of(cluster: Cluster) -> ClusterMemory:
    return _memories.setdefault(cluster.pk, ClusterMemory())
