"""The one writer of a cluster's mirror. It commits each cursor with its rows, and only under the lease."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from koordweb.fingerprints import code_fingerprint
from koordweb.inventory import mirror
from koordweb.inventory.inbox import Events, FeedError, FeedEvent, Page
from koordweb.inventory.models import Cluster, FeedState
from koordweb.jobs.leases import Lease
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject
from koordweb.sources.base import Batch, Identity
from koordweb.sources.feeds import Feed

logger = logging.getLogger(__name__)
State = FeedState.State


class Writer:
    """After an error its `states` may be ahead of the database, so it must not be used again."""

    def __init__(self, cluster: Cluster, lease: Lease) -> None:
        self._cluster, self._lease = cluster, lease
        self.states = {state.name: state for state in cluster.feeds.all()}
        self._listed: dict[str, set[str]] = {}
        """For each list in progress, the keys that it has held so far."""
        self._current: set[str] = set()
        """The feeds that this writer has heard from, and that have not failed since."""

    @property
    def in_a_list(self) -> bool:
        return bool(self._listed)

    def adopt(self, identity: Identity) -> None:
        cluster = self._cluster
        same = identity.agrees_with(cluster.fingerprint)
        known = (identity.fingerprint, identity.version[:100])
        if same:
            known = (max(known[0], cluster.fingerprint, key=len), known[1] or cluster.api_version)
        if known == (cluster.fingerprint, cluster.api_version):
            return
        with self._lease.writing():
            if not same:
                for state in self.states.values():
                    self._save(state, cursor="", complete=False, state=State.LISTING, detail="", objects_listed=0)
            cluster.fingerprint, cluster.api_version = known
            cluster.save(update_fields=["fingerprint", "api_version"])
            mirror.announce(cluster)

    def expect(self, feeds: Iterable[Feed]) -> None:
        """Record the feeds that are to be followed, and forget any others with their objects."""
        wanted = {feed.name: feed for feed in feeds}
        schema_hash = code_fingerprint("kube")
        for name in self.states.keys() - wanted.keys():
            self._sweep(name, self.states[name].kind, keep=set())
            with self._lease.writing():
                self.states.pop(name).delete()
                mirror.announce(self._cluster)
        with self._lease.writing():
            for name, feed in wanted.items():
                if name not in self.states:
                    self.states[name] = self._cluster.feeds.create(
                        name=name, kind=feed.kind.name, optional=feed.optional
                    )
                if self.states[name].schema_hash != schema_hash:
                    # Rows that other code made slim may lack what the engine now reads.
                    fresh = {"cursor": "", "complete": False, "state": State.LISTING}
                    self._save(self.states[name], schema_hash=schema_hash, **fresh)

    def write(self, news: Iterable[FeedEvent], *, is_routine: bool = False) -> bool:
        """Whether a watch has changed any object. A feed's consecutive watch events share a transaction."""
        has_changed = False
        runs: dict[Feed, list[Batch]] = defaultdict(list)
        for item in news:
            if isinstance(item, Events):
                runs[item.feed].append(item.batch)
                continue
            if item.feed in runs:
                has_changed |= self._events(item.feed, runs.pop(item.feed), is_routine)
            if isinstance(item, Page):
                self._page(item)
            else:
                self._trouble(item)
        for feed, batches in runs.items():
            has_changed |= self._events(feed, batches, is_routine)
        return has_changed

    def heartbeat(self, held_since: datetime | None = None) -> None:
        """If every feed that has data is being followed, the data is as young as now, or as the oldest event held."""
        with_data = {name for name, state in self.states.items() if state.complete}
        with self._lease.writing():
            if with_data and with_data <= self._current:
                Cluster.objects.filter(pk=self._cluster.pk).update(synced_at=held_since or timezone.now())
                self._lease.clear_error()

    def _events(self, feed: Feed, batches: list[Batch], is_routine: bool) -> bool:
        has_changed = False
        for run in _transactions(batches):
            cursor = next((batch.cursor for batch in reversed(run) if batch.cursor), self.states[feed.name].cursor)
            has_changed |= self._commit(feed, _by_key(run), is_routine, cursor=cursor, state=State.WATCHING, detail="")
        self._current.add(feed.name)
        return has_changed

    def _page(self, page: Page) -> None:
        feed, objects = page.feed, _by_key([page.batch])
        self._current.discard(feed.name)
        if page.first:
            self._listed[feed.name] = set()
        listed = self._listed[feed.name]
        listed.update(objects)
        self._commit(feed, objects, cursor="", state=State.LISTING, detail="", objects_listed=len(listed))
        if page.batch.cursor:
            self._sweep(feed.name, feed.kind.name, keep=self._listed.pop(feed.name))
            self._commit(feed, {}, cursor=page.batch.cursor, state=State.WATCHING, complete=True)
            self._current.add(feed.name)

    def _trouble(self, trouble: FeedError) -> None:
        feed, detail = trouble.feed, trouble.detail.replace("\0", "")
        self._current.discard(feed.name)
        if trouble.state == State.LISTING:
            self._commit(feed, {}, state=State.LISTING, detail="", cursor="", objects_listed=0)
            return
        # When the whole API server fails, the first feed speaks for the rest.
        speakers = self.states.values() if trouble.state == State.FAILING else [self.states[feed.name]]
        if not feed.optional and all(state.optional or state.state != trouble.state for state in speakers):
            logger.warning("%s: %s: %s", self._cluster, feed.name, detail)
        if trouble.state == State.FAILING:
            self._commit(feed, {}, state=State.FAILING, detail=detail)
            return
        self._listed.pop(feed.name, None)
        # A kind that the cluster lacks is known to be empty. One that is forbidden is unknown.
        self._commit(feed, {}, state=trouble.state, detail=detail, cursor="", complete=trouble.state == State.ABSENT)
        self._sweep(feed.name, feed.kind.name, keep=set())
        self._current.add(feed.name)

    def _sweep(self, feed_name: str, kind: str, keep: set[str]) -> None:
        stored = mirror.keys_of(mirror.rows_of(self._cluster).filter(kind=kind, feed=feed_name))
        for keys in mirror.chunked(key for key in stored if key not in keep):
            update = mirror.Update(self._cluster, Feed(KINDS[kind]), dict.fromkeys(keys))
            with self._lease.writing():
                update.apply()

    def _commit(
        self, feed: Feed, objects: dict[str, KubeObject | None], is_routine: bool = False, **fields: Any
    ) -> bool:
        state = self.states[feed.name]
        if not objects and all(getattr(state, name) == value for name, value in fields.items()):
            return False
        update, before = mirror.Update(self._cluster, feed, objects), (state.gap, state.settled)
        with self._lease.writing():
            update.apply(is_routine=is_routine)
            self._save(state, **fields)
            if (state.gap, state.settled) != before:
                mirror.announce(self._cluster)
        return update.changes_anything

    @staticmethod
    def _save(row: FeedState, /, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(row, name, value)
        row.save(update_fields=list(fields))


def _transactions(batches: list[Batch]) -> list[list[Batch]]:
    """Divided only between batches, where there is a cursor to commit."""
    runs: list[list[Batch]] = []
    rows = 0
    for batch in batches:
        rows += len(batch.changes)
        if not runs or rows > mirror.ROWS_PER_TRANSACTION:
            runs.append([])
            rows = len(batch.changes)
        runs[-1].append(batch)
    return runs


def _by_key(batches: Iterable[Batch]) -> dict[str, KubeObject | None]:
    """Only the last of an object's changes matters."""
    changes = (change for batch in batches for change in batch.changes)
    return {mirror.key_of(found.namespace, found.name): found if exists else None for found, exists in changes}
