"""A thread for each feed: it lists, then watches, and tells the writer what it sees."""

import logging
import queue
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from django.db import connection

from koordweb.inventory.models import FeedState
from koordweb.sources.base import Batch, Expired, Forbidden, NotFound, Source, SourceError
from koordweb.sources.feeds import Feed

logger = logging.getLogger(__name__)
State = FeedState.State

RECHECK_SECONDS = 10.0
"""How often a forbidden or missing kind is asked for again."""
_LONGEST_BACKOFF_SECONDS = 15.0
_SHORTEST_WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Page:
    feed: Feed
    batch: Batch
    first: bool


@dataclass(frozen=True)
class Events:
    feed: Feed
    batch: Batch


@dataclass(frozen=True)
class Trouble:
    feed: Feed
    state: FeedState.State
    detail: str


News = Page | Events | Trouble


class Reader(threading.Thread):
    def __init__(
        self, source: Source, feed: Feed, cursor: str, outbox: "queue.Queue[News]", stop: threading.Event
    ) -> None:
        super().__init__(name=f"read {feed.name}", daemon=True)
        self._source, self._feed, self._cursor = source, feed, cursor
        self._outbox, self._stopped = outbox, stop
        self._failures = 0

    def run(self) -> None:
        try:
            while not self._stopped.wait(self._attempt()):
                pass
        finally:
            connection.close()

    def _attempt(self) -> float:
        """Follows the feed until its watch ends, and returns how long to wait before going on."""
        started = time.monotonic()
        try:
            if not self._cursor:
                self._list()
            self._watch()
        except Expired:
            # Deletions during the gap are never replayed; only a fresh list reveals them.
            self._cursor = ""
            return self._backoff()
        except NotFound:
            return self._unavailable(State.ABSENT, "The cluster does not serve this kind: its CRD is not installed.")
        except Forbidden as error:
            return self._unavailable(State.FORBIDDEN, f"{error} Grant list and watch on {self._feed.kind.plural}.")
        except Exception as error:
            if not isinstance(error, SourceError) and not self._stopped.is_set():
                logger.exception("reading %s failed", self._feed.name)
            self._send(Trouble(self._feed, State.FAILING, str(error)))
            return max(self._backoff(), getattr(error, "retry_after_seconds", 0))
        self._failures = 0
        return started + _SHORTEST_WATCH_SECONDS - time.monotonic()

    def _list(self) -> None:
        for number, batch in enumerate(self._source.list(self._feed)):
            if not self._send(Page(self._feed, batch, first=not number)):
                return
            self._cursor = batch.cursor

    def _watch(self) -> None:
        for batch in () if self._stopped.is_set() else self._source.watch(self._feed, self._cursor):
            if not self._send(Events(self._feed, batch)):
                return
            self._cursor = batch.cursor or self._cursor

    def _unavailable(self, state: FeedState.State, detail: str) -> float:
        self._send(Trouble(self._feed, state, detail))
        # A kind that may be listed but not watched would otherwise be listed in full at every check.
        listed, self._cursor = bool(self._cursor), ""
        return RECHECK_SECONDS * (6 if listed and state == State.FORBIDDEN else 1)

    def _backoff(self) -> float:
        self._failures += 1
        return min(0.25 * 2.0 ** min(self._failures, 10), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)

    def _send(self, news: News) -> bool:
        """Waits for room in the queue. False once the sync has stopped."""
        while not self._stopped.is_set():
            with suppress(queue.Full):
                self._outbox.put(news, timeout=0.2)
                return True
        return False
