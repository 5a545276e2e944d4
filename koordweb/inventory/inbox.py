"""What the readers tell the writer, and the bounded queue that carries it."""

import threading
import time
from dataclasses import dataclass

from koordweb.inventory.models import FeedState
from koordweb.sources.base import Batch, Identity
from koordweb.sources.feeds import Feed

_ROOM = 2000
"""Objects. Enough that a reader keeps reading while the writer commits."""
_WEIGHTS = {"NodeMetric": 8, "Node": 3, "Device": 3}
"""These take as much memory as so many pods."""
_GATHER_SECONDS, _LONGEST_GATHER_SECONDS = 0.1, 0.5
"""Watch events that arrive this close together share a transaction. The first is for each cluster that the process
follows, since a transaction costs more than its rows."""
_open: set["Inbox"] = set()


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
class FeedError:
    feed: Feed
    state: FeedState.State
    """`LISTING` when the cursor has expired."""
    detail: str


FeedEvent = Page | Events | FeedError


class Inbox:
    def __init__(self) -> None:
        self.closed = threading.Event()
        self._changed = threading.Condition()
        self._items: list[FeedEvent | Identity] = []
        self._objects = 0
        _open.add(self)

    def put(self, item: FeedEvent | Identity) -> bool:
        """Waits for room. False once the sync has stopped."""
        with self._changed:
            self._changed.wait_for(lambda: self._objects < _ROOM or self.closed.is_set())
            self._items.append(item)
            if isinstance(item, Page | Events):
                self._objects += len(item.batch.changes) * _WEIGHTS.get(item.feed.kind.name, 1)
            self._objects += 1
            self._changed.notify_all()
        return not self.closed.is_set()

    def take(self, seconds: float) -> list[FeedEvent | Identity]:
        """All that there is, after waiting at most this long for anything."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, seconds):
                return []
            only_events = all(isinstance(item, Events) for item in self._items) and self._objects < _ROOM
        if only_events:
            time.sleep(min(_GATHER_SECONDS * len(_open), _LONGEST_GATHER_SECONDS))
        with self._changed:
            items, self._items, self._objects = self._items, [], 0
            self._changed.notify_all()
        return items

    def close(self) -> None:
        _open.discard(self)
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
