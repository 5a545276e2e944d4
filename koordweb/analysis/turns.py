"""Long work in a web process. Threads share the interpreter, so a busy one slows every page down many times over.

Such work therefore takes turns, and stands aside while an ordinary request is served. It does both whenever the engine
asks whether its time is up.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from koordweb.engine.state.deadline import OutOfTime
from koordweb.language import gettext
from koordweb.sources.clock import time_limit

MOST_OF_ONE_CALLER = 3
"""Questions under way, and as many searches."""
MOST_SEARCHES = 6
_SURPLUS_SECONDS = 0.5
_TURN_SECONDS = 0.1
_PATIENCE_SECONDS = 0.4
"""In one turn, work waits at most so long for each that is under way. Together they thus get a fifth of the time."""

_changed = threading.Condition()
_requests: dict[int, Callable[[], str]] = {}
"""By thread, each request that is being served, and a way to learn who sent it."""
_queue: dict[int, "Work"] = {}
"""By thread, in the order of their turns."""


class TooMany(Exception):
    """The caller has enough under way. Its text is fit to show."""

    code, status, headers = "too_many_questions", 429, {"Retry-After": "5"}


class Work:
    """A question or a search. A search has its first turn at once, since most pages need no second."""

    def __init__(self, *, is_question: bool) -> None:
        self._thread, self.is_question = threading.get_ident(), is_question
        self.caller = _requests.get(self._thread, str)()
        self._waited = self._patience = 0.0
        self._turn_ends = monotonic() + (0 if is_question else _TURN_SECONDS)

    def time_limit(self, seconds: float) -> OutOfTime:
        """Time spent waiting does not count."""
        deadline = monotonic() - self._waited + seconds

        def out_of_time() -> bool:
            self.stand_aside()
            return monotonic() - self._waited > deadline

        return out_of_time

    def stand_aside(self) -> None:
        with _changed:
            started = monotonic()
            if (now := started - self._waited) >= self._turn_ends:
                self._turn_ends, self._patience = now + _TURN_SECONDS, _PATIENCE_SECONDS * len(_queue)
                _queue[self._thread] = _queue.pop(self._thread)
                _changed.notify_all()
            if self._patience > 0 and not self._is_next():
                _changed.wait_for(self._is_next, self._patience)
                waited = monotonic() - started
                self._waited, self._patience = self._waited + waited, self._patience - waited

    def _is_next(self) -> bool:
        """Searches go before questions, since each is part of a page."""
        return _requests.keys() <= _queue.keys() and min(_queue.values(), key=lambda own: own.is_question) is self


@contextmanager
def serving(caller: Callable[[], str]) -> Iterator[None]:
    """Around every request."""
    with _changed:
        _requests[threading.get_ident()] = caller
    try:
        yield
    finally:
        _leave(_requests)


@contextmanager
def question() -> Iterator[Work]:
    """Around a what-if, or the reading of a plan's manifest. Raises `TooMany`."""
    if not _join(work := Work(is_question=True)):
        text = gettext(
            "You already have {count} questions under way, counting those of your tokens, so this one was not begun. "
            "Wait until one is answered, and send it again."
        )
        raise TooMany(text.format(count=MOST_OF_ONE_CALLER))
    try:
        yield work
    finally:
        _leave(_queue)


@contextmanager
def search(seconds: float) -> Iterator[OutOfTime]:
    """Around the long part of a page, such as its remedies. One too many is kept short, to free its thread."""
    if not _join(work := Work(is_question=False)):
        yield time_limit(_SURPLUS_SECONDS)
        return
    try:
        yield work.time_limit(seconds)
    finally:
        _leave(_queue)


def _join(work: Work) -> bool:
    """Questions need no limit on their total: `cli/gateway.py` gives them threads of their own to queue for."""
    with _changed:
        callers = [other.caller for other in _queue.values() if other.is_question == work.is_question]
        if callers.count(work.caller) >= MOST_OF_ONE_CALLER or (not work.is_question and len(callers) >= MOST_SEARCHES):
            return False
        _queue[threading.get_ident()] = work
        _changed.notify_all()
        return True


def _leave(by_thread: dict[int, Callable[[], str]] | dict[int, Work]) -> None:
    with _changed:
        del by_thread[threading.get_ident()]
        _changed.notify_all()
