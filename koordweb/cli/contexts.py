"""Choosing a kubeconfig's context for a command, and reading its cluster while the user watches."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock
from time import monotonic

from koordweb.cli.errors import CommandError
from koordweb.kube.messages import Message
from koordweb.sources.dumps import Dump
from koordweb.sources.dumps.capture import Listed
from koordweb.sources.export import read_cluster
from koordweb.sources.feeds import Feed
from koordweb.sources.kubeconfig import Kubeconfig, find_kubeconfig
from koordweb.sources.live import LiveSource
from koordweb.wording import say

_LOG_SECONDS = 5


def chosen_context(kubeconfig: Path | None, context: str | None) -> tuple[Kubeconfig, str]:
    found = find_kubeconfig(kubeconfig)
    if found is None:
        raise CommandError("No kubeconfig was found. Name one with --kubeconfig.")
    return found, found.chosen([context] if context else [])[0]


def read_context(kubeconfig: Path | None, context: str | None) -> Dump:
    found, context = chosen_context(kubeconfig, context)
    with closing(LiveSource(found.location, context)) as source, showing_progress(context) as progress:
        return read_cluster(source, context, progress)


class _Progress:
    """A terminal has one line, which is rewritten. A log gets another every few seconds."""

    def __init__(self, context: str) -> None:
        self._context, self._counts = context, {"Node": 0, "Pod": 0}
        self._lock, self._is_over = Lock(), False
        self._width, self._due = 0, monotonic() + _LOG_SECONDS

    def __call__(self, feed: Feed, count: int, outcome: Listed | None) -> None:
        if feed.kind.name in self._counts:
            self._counts[feed.kind.name] = count
            nodes, pods = self._counts.values()
            self.show(say(Message("why.read-so-far", context=self._context[-40:], nodes=nodes, pods=pods)))

    def show(self, text: str) -> None:
        """An empty text wipes the line for good, since lists that were given up may still report."""
        with self._lock:
            if sys.stderr.isatty() and not self._is_over:
                print(f"\r{text:<{self._width}}\r", end="", file=sys.stderr, flush=True)
            elif text and monotonic() > self._due and not self._is_over:
                print(text, file=sys.stderr, flush=True)
                self._due = monotonic() + _LOG_SECONDS
            self._width, self._is_over = len(text), self._is_over or not text


@contextmanager
def showing_progress(context: str) -> Iterator[_Progress]:
    progress = _Progress(context)
    progress.show(say(Message("why.reading", context=context[-40:])))
    try:
        yield progress
    finally:
        progress.show("")
