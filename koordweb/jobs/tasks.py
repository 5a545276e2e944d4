"""Beat's tick, and the wrapper that makes a function a leased Celery task."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.db import close_old_connections

from koordweb.jobs.leases import Lease, LeaseLost, stopping
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import dispatch, request

logger = logging.getLogger(__name__)

TICK = "koordweb.tick"
_TICK_SECONDS = 0.5
_PAUSE_AFTER_FAILURE = timedelta(seconds=5)


@shared_task(name=TICK)
def tick(queue: str) -> None:
    close_old_connections()
    if not stopping.is_set():
        dispatch(queue)


def beat_schedule(queues: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        queue: {"task": TICK, "schedule": _TICK_SECONDS, "args": [queue], "options": {"queue": queue, "expires": 30}}
        for queue in queues
    }


def job(name: str) -> Callable[[Callable[[Lease], None]], Callable[[Lease], None]]:
    def register(work: Callable[[Lease], None]) -> Callable[[Lease], None]:
        @shared_task(name=name)
        def run(job_id: int) -> None:
            close_old_connections()
            if not stopping.is_set() and (lease := Lease.claim(job_id)):
                perform(work, lease)

        return work

    return register


def perform(work: Callable[[Lease], None], lease: Lease) -> None:
    """A job that fails is tried again after a pause, and keeps its error for pages to show meanwhile."""
    row = lease.job
    try:
        work(lease)
    except LeaseLost:
        logger.warning("%s was taken over by another worker", row)
    except Exception as error:
        logger.exception("%s failed", row)
        close_old_connections()
        request(row.task, row.subject, Queue(row.queue))
        lease.release(repr(error), _PAUSE_AFTER_FAILURE)
    else:
        lease.release()
