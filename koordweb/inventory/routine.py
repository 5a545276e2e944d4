"""Routine reports, which a running cluster never stops making. They wait a little, so that many share one pass."""

from collections import Counter, defaultdict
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
from koordweb.sources.feeds import Feed

_NODES_PER_SECOND_HELD, _LONGEST_SECONDS = 100, 3
_MOST_HELD = 1500
_COMPANY = range(20, 101)
"""So many are worth a transaction, and may join another change's pass without making it late."""


def seconds_held(feeds: Iterable[FeedState]) -> int:
    """A pass costs more in a larger cluster, so reports wait longer there."""
    nodes = sum(feed.objects_listed for feed in feeds if feed.kind == "Node")
    return min(nodes // _NODES_PER_SECOND_HELD, _LONGEST_SECONDS)


class RoutineReports:
    """NodeMetrics, heartbeats, and koord-manager's batch and mid figures. Each feed keeps its order."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._held: dict[Feed, list[FeedEvent]] = {}
        self._objects = Counter[Feed]()
        self.since: datetime | None = None
        """When the oldest of those held arrived."""

    def sift(self, news: list[FeedEvent]) -> list[FeedEvent]:
        """Holds the routine ones. Gives the rest, after whatever was held of their feeds."""
        by_feed, pressing = defaultdict(list), []
        for item in news:
            by_feed[item.feed].append(item)
        for feed, own in by_feed.items():
            changes = [change for item in own if isinstance(item, Events) for change in item.batch.changes]
            # A bookmark's cursor must not be stored ahead of the rows before it.
            may_wait = all(isinstance(item, Events) for item in own) and (changes or feed in self._held)
            if may_wait and self._are_routine(feed, changes):
                self._held.setdefault(feed, []).extend(own)
                self._objects[feed] += len(changes)
            else:
                pressing += self._held.pop(feed, []) + own
                del self._objects[feed]
        self.since = (self.since or timezone.now()) if self._held else None
        return pressing

    def are_due(self, seconds: float, pass_is_due: bool) -> bool:
        if self.since is None:
            return False
        count = self._objects.total()
        is_late = not 0 <= (timezone.now() - self.since).total_seconds() < seconds
        return is_late or count > _MOST_HELD or (pass_is_due and count in _COMPANY)

    def release(self) -> list[FeedEvent]:
        held, self._held, self._objects, self.since = self._held, {}, Counter(), None
        return [item for own in held.values() for item in own]

    def _are_routine(self, feed: Feed, changes: list[tuple[KubeObject, bool]]) -> bool:
        if all(exists and isinstance(found, NodeMetric) for found, exists in changes):
            return True
        if not all(exists and isinstance(found, Node | NodeResourceTopology) for found, exists in changes):
            return False
        wanted = [mirror.key_of("", found.name) for found, _ in changes]
        rows = mirror.rows_of(self._cluster).filter(kind=feed.kind.name, key__in=wanted)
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
