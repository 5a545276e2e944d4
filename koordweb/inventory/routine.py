"""Routine reports, which a running cluster never stops making. They wait a little, so that many share one pass."""

from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone
from msgspec.structs import replace

from koordweb.inventory import mirror
from koordweb.inventory.inbox import Events, FeedEvent
from koordweb.inventory.models import Cluster, FeedState
from koordweb.kube import keys
from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Node, NodeMetric, NodeResourceTopology

_NODES_PER_SECOND_HELD, _LONGEST_SECONDS = 100, 10
_MOST_HELD = 1500
_FEW = 100
"""So many may join another change's pass without making it late."""


def seconds_held(feeds: Iterable[FeedState]) -> int:
    """A pass costs more in a larger cluster, so reports wait longer there."""
    nodes = sum(feed.objects_listed for feed in feeds if feed.kind == "Node")
    return min(nodes // _NODES_PER_SECOND_HELD, _LONGEST_SECONDS)


class RoutineReports:
    """NodeMetrics, heartbeats, and koord-manager's batch and mid figures. Each feed keeps its order."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._held: list[Events] = []
        self.since: datetime | None = None
        """When the oldest of those held arrived."""

    def sift(self, news: list[FeedEvent]) -> list[FeedEvent]:
        """Holds the routine ones. Gives the rest, after whatever was held of their feeds."""
        holding = {item.feed for item in self._held}
        feeds = {item.feed for item in news}
        pressing = {
            feed for feed in feeds if not self._are_routine([i for i in news if i.feed == feed], feed in holding)
        }
        everything = [*self._held, *news]
        self._held = [item for item in everything if item.feed not in pressing and isinstance(item, Events)]
        self.since = (self.since or timezone.now()) if self._held else None
        return [item for item in everything if item.feed in pressing]

    def are_due(self, seconds: float, pass_is_due: bool) -> bool:
        if self.since is None:
            return False
        count = sum(len(item.batch.changes) for item in self._held)
        is_late = not 0 <= (timezone.now() - self.since).total_seconds() < seconds
        return is_late or count > _MOST_HELD or (pass_is_due and count <= _FEW)

    def release(self) -> list[Events]:
        held, self._held, self.since = self._held, [], None
        return held

    def _are_routine(self, news: list[FeedEvent], is_holding: bool) -> bool:
        """`news` are of one feed."""
        if not all(isinstance(item, Events) for item in news):
            return False
        changes = [change for item in news if isinstance(item, Events) for change in item.batch.changes]
        if not changes:
            # A bookmark's cursor must not be stored ahead of the rows before it.
            return is_holding
        if all(exists and isinstance(found, NodeMetric) for found, exists in changes):
            return True
        if not all(exists and isinstance(found, Node | NodeResourceTopology) for found, exists in changes):
            return False
        wanted = [mirror.key_of("", found.name) for found, _ in changes]
        rows = mirror.rows_of(self._cluster).filter(kind=news[0].feed.kind.name, key__in=wanted)
        stored = {old.name: _without_figures(old) for old in mirror.restored(rows)}
        return all(stored.get(found.name) == _without_figures(found) for found, _ in changes)


def _without_figures(found: KubeObject) -> KubeObject:
    found = replace(found, metadata=replace(found.metadata, resource_version=""))
    if isinstance(found, Node):
        capacity, allocatable = (
            {name: amount for name, amount in own.items() if name not in keys.RECLAIMED}
            for own in (found.status.capacity, found.status.allocatable)
        )
        found.status = replace(found.status, capacity=capacity, allocatable=allocatable)
    elif isinstance(found, NodeResourceTopology):
        found.zones = [
            replace(zone, resources=[own for own in zone.resources if own.name not in keys.RECLAIMED])
            for zone in found.zones
        ]
    return found
