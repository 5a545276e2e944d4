"""How due jobs reach Celery, and the wrapper that makes a function a leased task."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.db import close_old_connections
from django.db.models import Model

from koordweb.jobs.backoff import Backoff
from koordweb.jobs.leases import Lease, LeaseLost, stopping
from koordweb.jobs.models import Queue
from koordweb.jobs.outages import outages_reported, report
from koordweb.jobs.scheduling import any_requested, dispatch

logger = logging.getLogger(__name__)
Work = Callable[[Lease], float | None]
"""It may give the seconds within which it expects to be asked for again."""

TICK = "koordweb.tick"
TICK_SECONDS = 5.0
_LOOK_SECONDS: dict[str, float] = {Queue.WORK: 0.2, Queue.SYNC: 1.0}
"""A sync is started once, and then keeps itself going."""
_LINGER_SECONDS = 0.5
"""A job that is asked for again this soon stays in the process that has its state in memory."""
_LINGER_STEP_SECONDS = 0.05
_BUSY_SHARE, _BUSY_SECONDS = 0.7, 20
"""A process that uses so much of a core for so long lets one lingering job go, to whichever worker takes it."""


class _Usage:
    def __init__(self) -> None:
        self._since = time.monotonic(), time.process_time()

    def is_too_high(self) -> bool:
        """True once at most in each period."""
        (then, used), now = self._since, (time.monotonic(), time.process_time())
        if now[0] - then < _BUSY_SECONDS:
            return False
        self._since = now
        return now[1] - used > _BUSY_SHARE * (now[0] - then)


_held: set[Lease] = set()
_usage = _Usage()
_pauses: defaultdict[int, Backoff] = defaultdict(lambda: Backoff(scale=4))


@shared_task(name=TICK)
def tick(queue: str) -> None:
    """Revives the jobs whose worker has let their lease run out."""
    close_old_connections()
    if not stopping.is_set():
        with outages_reported():
            dispatch(queue)


def beat_schedule(queues: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        queue: {"task": TICK, "schedule": TICK_SECONDS, "args": [queue], "options": {"queue": queue, "expires": 30}}
        for queue in queues
    }


def look_for_requests(queue: str) -> None:
    """Runs in a thread of every worker, so that a new request does not wait for a tick."""
    while not stopping.is_set():
        try:
            with outages_reported():
                if any_requested(queue):
                    dispatch(queue)
        except Exception:
            logger.exception("looking for %s jobs failed", queue)
            close_old_connections()
            stopping.wait(TICK_SECONDS)
        stopping.wait(_LOOK_SECONDS[queue])


def job(name: str, about: type[Model] | None = None) -> Callable[[Work], Work]:
    """`about` is the model whose primary key is the subject. The log then calls the subject by its name."""

    def register(work: Work) -> Work:
        @shared_task(name=name)
        def run(job_id: int) -> None:
            close_old_connections()
            with outages_reported():
                if not stopping.is_set() and (lease := Lease.claim(job_id)):
                    perform(work, lease, about)

        return work

    return register


def perform(work: Work, lease: Lease, about: type[Model] | None = None) -> None:
    """A job that fails is tried again after a pause, and keeps its error for pages to show meanwhile."""
    row, subject = lease.job, lease.subject
    _held.add(lease)
    try:
        subject = str((about and about._default_manager.filter(pk=subject).first()) or subject)
        while True:
            expected_seconds = work(lease) or 0
            _pauses.pop(row.pk, None)
            if (len(_held) > 1 and _usage.is_too_high()) or not _asked_again(lease, expected_seconds):
                break
        lease.release()
    except LeaseLost:
        logger.warning("%s: %s was taken over by another worker", subject, row.task)
    except Exception as error:
        if outage := report(error):
            _give_back(lease, outage.value, _pauses[row.pk].pause() / 4)
        else:
            logger.exception("%s: %s failed", subject, row.task)
            _give_back(lease, repr(error), _pauses[row.pk].pause())
    finally:
        _held.discard(lease)


def wind_down(seconds: float) -> None:
    """Lets this process's jobs end by themselves for a while, and then hands the rest to other workers."""
    stopping.set()
    deadline = time.monotonic() + seconds
    while _held and time.monotonic() < deadline:
        time.sleep(0.05)
    with outages_reported():
        for lease in list(_held):
            lease.give_back()


def _asked_again(lease: Lease, expected_seconds: float) -> bool:
    until = time.monotonic() + expected_seconds + _LINGER_SECONDS
    while not stopping.is_set() and time.monotonic() < until:
        if lease.take_request():
            return True
        time.sleep(_LINGER_STEP_SECONDS)
    return False


def _give_back(lease: Lease, error: str, seconds: float) -> None:
    """Waits for the database, so that the job need not wait for its lease to run out as well."""
    backoff = Backoff(scale=0.25)
    while True:
        close_old_connections()
        with outages_reported():
            lease.give_back(error, timedelta(seconds=seconds))
            return
        if stopping.wait(backoff.pause()):
            return
