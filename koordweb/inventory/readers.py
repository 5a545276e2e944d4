"""The threads that talk to a cluster: one asks which cluster it is, and one for each feed lists and then watches."""

import logging
import threading
import time
from collections.abc import Iterator

from django.db import connection

from koordweb.inventory.inbox import Events, FeedError, Inbox, Page
from koordweb.inventory.models import FeedState
from koordweb.jobs.backoff import Backoff, jittered
from koordweb.jobs.outages import report
from koordweb.sources.base import Batch, Expired, Forbidden, NotFound, Source, SourceError
from koordweb.sources.feeds import Feed

logger = logging.getLogger(__name__)
State = FeedState.State

RECHECK_SECONDS = 10.0
"""How often a forbidden or missing kind is asked for again, and how long one that was readable is given to return."""
_SHORTEST_WATCH_SECONDS = 0.5
_STEADY_WATCH_SECONDS = 10.0


class _Retrying(threading.Thread):
    def __init__(self, name: str, source: Source, inbox: Inbox) -> None:
        super().__init__(name=name, daemon=True)
        self._source, self._inbox, self._retries = source, inbox, Backoff()

    def run(self) -> None:
        try:
            while not self._inbox.closed.wait(self._attempt()):
                pass
        finally:
            connection.close()

    def _attempt(self) -> float:
        """Returns how long to wait before the next."""
        raise NotImplementedError

    def _failed(self, error: Exception, feeds: list[Feed]) -> float:
        if not isinstance(error, SourceError) and not self._inbox.closed.is_set() and not report(error):
            logger.error("%s failed", self.name, exc_info=error)
        for feed in feeds:
            self._inbox.put(FeedError(feed, State.FAILING, str(error) or repr(error)))
        return self._retries.pause(at_least=getattr(error, "retry_after_seconds", 0))


class Identifier(_Retrying):
    """Asks at the start and after every failure, since what comes back at an address may be another cluster."""

    def __init__(self, cluster: str, source: Source, feeds: list[Feed], inbox: Inbox) -> None:
        super().__init__(f"{cluster}: identifying", source, inbox)
        self._without_readers = feeds
        self._wanted = threading.Event()
        self._wanted.set()

    def ask_again(self) -> None:
        self._wanted.set()

    def _attempt(self) -> float:
        if not self._wanted.is_set():
            return 1
        self._wanted.clear()
        try:
            self._inbox.put(self._source.identify())
        except Exception as error:
            self._wanted.set()
            return self._failed(error, self._without_readers)
        self._without_readers = []
        self._retries.reset()
        return 1


class Reader(_Retrying):
    def __init__(self, cluster: str, source: Source, feed: Feed, cursor: str, inbox: Inbox) -> None:
        super().__init__(f"{cluster}: reading {feed.name}", source, inbox)
        self._feed, self._cursor = feed, cursor
        self._pages: Iterator[tuple[int, Batch]] | None = None
        self._relists = Backoff()
        self._was_watched = bool(cursor)
        self._refused_since: float | None = None

    def _attempt(self) -> float:
        try:
            if not self._cursor:
                self._list()
            if self._cursor and not self._inbox.closed.is_set():
                self._watch()
        except Expired:
            # Deletions during the gap are never replayed; only a fresh list reveals them.
            self._cursor, self._pages = "", None
            self._inbox.put(FeedError(self._feed, State.LISTING, ""))
            return self._relists.pause()
        except (NotFound, Forbidden) as error:
            return self._refused(error)
        except Exception as error:
            return self._failed(error, [self._feed])
        return 0

    def _list(self) -> None:
        self._pages = self._pages or enumerate(self._source.list(self._feed))
        for number, batch in self._pages:
            if not self._inbox.put(Page(self._feed, batch, first=not number)):
                return
            self._cursor = batch.cursor
            self._retries.reset()
        self._pages = None
        if not self._cursor:
            raise SourceError("The list ended with no version to watch from.")

    def _watch(self) -> None:
        started, start = time.monotonic(), self._cursor
        try:
            for batch in self._source.watch(self._feed, start):
                if not self._inbox.put(Events(self._feed, batch)):
                    return
                self._cursor = batch.cursor or self._cursor
                self._was_watched, self._refused_since = True, None
        finally:
            lasted = time.monotonic() - started
            if self._cursor != start or lasted > _STEADY_WATCH_SECONDS:
                self._retries.reset()
                self._relists.reset()
        if self._cursor == start and lasted < _SHORTEST_WATCH_SECONDS:
            raise SourceError("The watch ended as soon as it began. Check any proxy in front of the API server.")

    def _refused(self, error: NotFound | Forbidden) -> float:
        self._refused_since = self._refused_since or time.monotonic()
        if self._was_watched and time.monotonic() - self._refused_since < RECHECK_SECONDS:
            # An API server that has just started may not know its roles and CRDs yet. That is no reason to drop rows.
            return min(self._failed(error, [self._feed]), RECHECK_SECONDS / 2)
        if isinstance(error, NotFound):
            state, detail = State.ABSENT, "The cluster does not serve this kind: its CRD is not installed."
        else:
            state, detail = State.FORBIDDEN, f"{error} Grant list and watch on {self._feed.kind.plural}."
        self._inbox.put(FeedError(self._feed, state, detail))
        # A kind that may be listed but not watched would otherwise be listed in full at every check.
        only_listed = state == State.FORBIDDEN and self._cursor and not self._was_watched
        self._cursor, self._pages, self._was_watched = "", None, False
        return jittered(RECHECK_SECONDS * (6 if only_listed else 1))
