"""Each process keeps a cluster's ledgers in memory, and rereads only those that have changed."""

import threading
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from functools import partial
from time import monotonic
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from koordweb.analysis.bound_pods import BoundPods
from koordweb.analysis.ledger_text import LedgerTexts
from koordweb.analysis.models import Analysis, NodeResult, StoredLedger
from koordweb.analysis.pace import Pace
from koordweb.analysis.running_usage import RunningUsage
from koordweb.analysis.totals import NodeFigures
from koordweb.engine.config.installation import Installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.ledger.bound_pods import Workload
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.usage import NodeTallies, Tally
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import fetch, one_moment
from koordweb.inventory.models import Cluster
from koordweb.kube.meta import KubeObject
from koordweb.kube.objects import Objects, identity

T = TypeVar("T")
Explained = list[tuple[Subject, Explanation]]
_Ledgers = dict[str, Ledger | None]
"""By node, with None for one that has gone."""

_OLDEST_CLOCK = timedelta(seconds=10)
_UNUSED_SECONDS = 3600
"""After which a cluster is dropped from memory. It may have been deleted, or be a dump that nobody looks at."""


class _DecodedRows(Generic[T]):
    def __init__(self, decode: Callable[..., T], *columns: str) -> None:
        self._decode, self._columns = decode, columns
        self._versions: set[tuple[int, int]] = set()
        self._known: dict[int, T] = {}
        self.expected: dict[int, T] = {}
        """By digest, values that need not be read and decoded if the next refresh finds them."""

    def refresh(self, rows: QuerySet[Any]) -> tuple[list[T], list[T]]:
        """The values that have gone, and those that have come."""
        versions, expected, self.expected = set(fetch(rows.values_list("pk", "digest"))), self.expected, {}
        gone, wanted = self._versions - versions, versions - self._versions
        come = {(pk, digest): expected[digest] for pk, digest in wanted if digest in expected}
        for chunk in mirror.chunked(sorted(pk for pk, _ in wanted - come.keys())):
            stored = rows.model.objects.filter(pk__in=chunk).values_list("pk", "digest", *self._columns)
            come.update(((pk, digest), self._decode(*columns)) for pk, digest, *columns in fetch(stored))
        left = [self._known.pop(pk) for pk, _ in gone]
        self._versions -= gone
        self._versions.update(come)
        self._known.update((pk, value) for (pk, _), value in come.items())
        return left, list(come.values())

    def __iter__(self) -> Iterator[T]:
        return iter(self._known.values())


class ClusterMemory:
    def __init__(self) -> None:
        self._lock, self._figures_lock = threading.RLock(), threading.Lock()
        self.ledger_texts = LedgerTexts()
        self._ledgers: _DecodedRows[Ledger] = _DecodedRows(self.ledger_texts.read, "body")
        self._figures = _DecodedRows(msgspec.json.Decoder(NodeFigures).decode, "body")
        self._tallies = _DecodedRows(msgspec.json.Decoder(NodeTallies).decode, "tallies")
        self._usage, self._usage_lock = RunningUsage(), threading.Lock()
        self._unplaced: _DecodedRows[KubeObject] = _DecodedRows(mirror.restore, "kind", "body", "unreadable")
        self._unreadable: _DecodedRows[KubeObject] = _DecodedRows(mirror.restore, "kind", "body", "unreadable")
        self._ahead: dict[tuple[str, int], Ledger | None] = {}
        self._ahead_for: Installation | None = None
        self._objects: Objects | None = None
        self._latest: ClusterState | None = None
        self._generation = self._figures_generation = ""
        self.bound_pods, self._readers_pods = BoundPods(for_findings=True), BoundPods(for_findings=False)
        self.explained: Explained = []
        """As this process's last pass left them."""
        self.pace = Pace()

    def expect(self, ledgers: dict[int, Ledger]) -> None:
        """By their rows' digests, ledgers that this process has just stored."""
        with self._lock:
            self._ledgers.expected.update(ledgers)

    def load(
        self, cluster: Cluster, installation: Installation, now: datetime, built: _Ledgers | None = None
    ) -> ClusterState:
        """The mirror as it is at one revision. Ledgers that are stored behind it are built here, unless `built`.

        One that lacks only routine reports is taken as it is.
        """
        with self._lock, one_moment():
            return self._with(self._ahead_of_store(cluster, installation, built or {}), cluster, installation, now)

    def as_stored(self, cluster: Cluster, installation: Installation, now: datetime) -> ClusterState:
        """For long work, which rereads outdated ledgers itself. Under the lock, pages and passes would wait for it."""
        with self._lock, one_moment():
            self._generation = ""
            return self._with({}, cluster, installation, now)

    def _with(self, newer: _Ledgers, cluster: Cluster, installation: Installation, now: datetime) -> ClusterState:
        rows = mirror.rows_of(cluster)
        latest, objects, self._objects = self._latest, self._objects, None
        self._ledgers.refresh(StoredLedger.objects.filter(cluster=cluster))
        changes = (
            self._unplaced.refresh(rows.filter(node="")),
            self._unreadable.refresh(rows.filter(unreadable=True)),
        )
        edits: dict[Any, KubeObject | None] = {identity(found): None for gone, _ in changes for found in gone}
        edits |= {identity(found): found for _, come in changes for found in come}
        objects = Objects((*self._unplaced, *self._unreadable)) if objects is None else objects.edited(edits)
        self._objects = objects
        ledgers = [*(kept for kept in self._ledgers if kept.name not in newer), *filter(None, newer.values())]
        lookups = partial(_objects_on, cluster), partial(_pods_named, cluster)
        self._latest = ClusterState(ledgers, objects, installation, now, *lookups)
        if latest:
            self._latest.inherit(latest)
        self.ledger_texts.keep_only(self._latest.positions)
        return self._latest.fork()

    def _ahead_of_store(self, cluster: Cluster, installation: Installation, given: _Ledgers) -> _Ledgers:
        marks = fetch(mirror.outdated_ledgers(cluster).values_list("node", "pressing_revision"))
        earlier = self._ahead if self._ahead_for == installation else {}
        missing = [node for node, revision in marks if (node, revision) not in earlier and node not in given]
        sources = self._readers_pods.read(cluster, missing, installation)
        built = {source.node.name: build_ledger(source) for source, _ in sources if source}
        self._ahead_for = installation
        self._ahead = {mark: earlier.get(mark) or built.get(mark[0]) for mark in marks if mark[0] not in given}
        return {name: ledger for (name, _), ledger in self._ahead.items()} | given

    def figures(self, cluster: Cluster, generation: str = "") -> list[NodeFigures]:
        """As they stand, unless they were last read for this very `generation`."""
        with self._figures_lock:
            if not generation or generation != self._figures_generation:
                self._figures.refresh(NodeResult.objects.filter(cluster=cluster))
                self._figures_generation = generation
            return list(self._figures)

    def usage(
        self, cluster: Cluster, names: Collection[str] | None
    ) -> tuple[dict[str, dict[Workload, Tally]], dict[str, Tally]]:
        """The tallies of workloads, in these namespaces or in all, and those of nodes."""
        with self._usage_lock:
            self._tallies.refresh(NodeResult.objects.filter(cluster=cluster))
            self._usage.follow(self._tallies, cluster.now())
            found = self._usage.namespaces.items()
            return {name: dict(own) for name, own in found if names is None or name in names}, self._usage.nodes

    def state(self, cluster: Cluster, analysis: Analysis) -> ClusterState:
        with self._lock:
            now, latest, installation = cluster.now(), self._latest, analysis.installation
            is_stale = self._generation != analysis.generation
            if latest is None or is_stale or latest.installation != installation or now - latest.now > _OLDEST_CLOCK:
                latest = self.load(cluster, installation, now)
                self._generation = analysis.generation
            return latest.fork()


def _objects_on(cluster: Cluster, names: Collection[str]) -> dict[str, Objects]:
    return dict(mirror.on_nodes(cluster, names))


def _pods_named(cluster: Cluster, names: Collection[tuple[str, str]]) -> Iterator[KubeObject]:
    for chunk in mirror.chunked(mirror.key_of(*name) for name in names):
        yield from mirror.restored(mirror.rows_of(cluster).filter(kind="Pod", key__in=chunk))


class _Memories:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._used: dict[int, tuple[float, ClusterMemory]] = {}

    def of(self, cluster: Cluster) -> ClusterMemory:
        with self._lock:
            now = monotonic()
            memory = self._used[cluster.pk][1] if cluster.pk in self._used else ClusterMemory()
            self._used = {pk: used for pk, used in self._used.items() if now - used[0] < _UNUSED_SECONDS}
            self._used[cluster.pk] = now, memory
            return memory


memory_of = _Memories().of
