"""Celery workers: alone on Redis, or as children of `koordweb serve` with a beat of their own."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any

import django
from celery import Celery, signals
from celery.exceptions import SecurityWarning
from django.db import DatabaseError

from koordweb.cli.webserver import spare_the_collector

_SLOTS = 128
"""Threads start only as they are needed. Each cluster keeps one busy, and the tick needs another."""
_BEAT_SCHEDULER = "celery.beat:Scheduler"
_STOP_SECONDS = 3.0
_RESTART_SECONDS = 2.0


def celery_app(queues: Iterable[str] = ()) -> Celery:
    """`queues` are those that this process's beat, if it has one, ticks for."""
    from koordweb.celery import app
    from koordweb.jobs.tasks import beat_schedule

    # With a receiver connected, Celery leaves logging as Django set it up.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # Its warning about root advises a --uid option that koordweb does not have.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    app.conf.beat_schedule = beat_schedule(queues)
    return app


def run_beat(app: Celery) -> None:
    from celery.beat import Service

    Service(app, max_interval=1, scheduler_cls=_BEAT_SCHEDULER).start()  # type: ignore[arg-type]


def run_worker(app: Celery, queue: str) -> None:
    from koordweb.jobs.leases import stopping

    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    signals.worker_ready.connect(lambda **_: spare_the_collector(), weak=False)
    options: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
    app.Worker(queues=[queue], hostname=f"{queue}@{os.getpid()}", pool="threads", concurrency=_SLOTS, **options).start()


def _child(queue: str) -> None:
    # Ctrl-C reaches the whole process group, and only the parent should act on it.
    if hasattr(os, "setpgrp"):
        os.setpgrp()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    django.setup()
    app = celery_app([queue])
    signals.worker_ready.connect(
        lambda **_: threading.Thread(target=run_beat, args=[app], daemon=True).start(), weak=False
    )
    signals.worker_shutting_down.connect(lambda **_: os._exit(0), weak=False)
    run_worker(app, queue)


def _end_with_parent() -> None:
    """Ending abruptly loses nothing: every transaction holds whole rows with their cursor."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


@contextmanager
def embedded_workers(queues: Iterable[str]) -> Iterator[None]:
    """One child process for each queue, restarted if it dies."""
    context, done = multiprocessing.get_context("spawn"), threading.Event()

    def start(queue: str) -> BaseProcess:
        child = context.Process(target=_child, args=[queue], name=f"koordweb {queue}", daemon=True)
        child.start()
        return child

    def supervise() -> None:
        from koordweb.jobs.scheduling import revoke_leases

        while not done.wait(_RESTART_SECONDS):
            for queue, child in children.items():
                if not child.is_alive():
                    print(
                        f"koordweb: the {queue} worker ended with status {child.exitcode}; restarting it.", flush=True
                    )
                    with suppress(DatabaseError):
                        revoke_leases(queue)
                    children[queue] = start(queue)

    children = {queue: start(queue) for queue in queues}
    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        done.set()
        supervisor.join(_STOP_SECONDS)
        for child in children.values():
            child.kill()
        for child in children.values():
            child.join(_STOP_SECONDS)
