"""The raw LIST, which is the peer of a first sync."""

import re
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.figures import timed
from koordweb.sources.feeds import Feed, feeds_for
from koordweb.sources.live import MOST_BATCHES, PAGE_SIZE
from tests.support.control_plane import ControlPlane

_CONTINUE = re.compile(rb'"continue":"([^"]*)"')


class Listing:
    """Its pages are kept on disk, so that other parts need not list again."""

    def __init__(self, plane: ControlPlane, folder: Path, rounds: int) -> None:
        folder.mkdir()
        self.seconds = min(self._list(plane, folder) for _ in range(rounds))
        self.at = datetime.now(UTC)
        self.seconds_in_large_pages = timed(lambda: deque(_pages(plane, MOST_BATCHES * PAGE_SIZE), maxlen=0))
        """koordweb asks for those after a list's first."""

    def __iter__(self) -> Iterator[tuple[Feed, bytes]]:
        return ((feed, path.read_bytes()) for feed, path in self._saved)

    def _list(self, plane: ControlPlane, folder: Path) -> float:
        """Seconds, without those of writing."""
        self._saved, seconds, asked_at = list[tuple[Feed, Path]](), 0.0, time.perf_counter()
        for number, (feed, page) in enumerate(_pages(plane, PAGE_SIZE)):
            seconds += time.perf_counter() - asked_at
            (path := folder / str(number)).write_bytes(page)
            self._saved.append((feed, path))
            asked_at = time.perf_counter()
        return seconds


def _pages(plane: ControlPlane, limit: int) -> Iterator[tuple[Feed, bytes]]:
    """Of everything that koordweb lists, one request after another, uncompressed and not decoded."""
    for feed in feeds_for():
        query = {"limit": str(limit), "labelSelector": feed.label_selector, "fieldSelector": feed.field_selector}
        while True:
            reply = plane.http.get(plane.url + feed.path, params=query, headers={"Accept-Encoding": None}, stream=True)
            reply.raise_for_status()
            yield feed, (page := reply.raw.read())
            # A custom resource's list has its metadata last.
            found = _CONTINUE.search(page[:1000]) or _CONTINUE.search(page[-1000:])
            if not found or not found[1]:
                break
            query["continue"] = found[1].decode()
