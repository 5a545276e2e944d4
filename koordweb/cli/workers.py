"""Celery workers: alone on Redis, or as children of `koordweb serve` with a beat of their own."""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any, NoReturn

import django
from celery import Celery, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

from koordweb.cli.django_setup import require_broker
from koordweb.sources.exec_plugin import end_plugins

logger = logging.getLogger(__name__)

_M_ARENA_MAX = -8
_SLOTS = 128
"""Threads start only as they are needed. Each cluster keeps one busy, and the tick needs another."""
_BEAT_SCHEDULER = "celery.beat:Scheduler"
_WIND_DOWN_SECONDS = 2.0
_STOP_SECONDS = 1.0
_RESTART_SECONDS = 1.0
_SWITCH_SECONDS = 0.001
"""A page arrives in many small reads, and each waits this long for the thread that is decoding or writing."""


def celery_app(queues: Iterable[str] = ()) -> Celery:
    """`queues` are those that this process's beat, if it has one, ticks for."""
    from koordweb.celery import app
    from koordweb.jobs.tasks import beat_schedule

    # With a receiver connected, Celery leaves logging as Django set it up.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # Its warning about root advises a --uid option that koordweb does not have.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Its advice on losing Redis is about late acknowledgement, which leases make needless.
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
    app.conf.beat_schedule = beat_schedule(queues)
    return app


def run_beat(app: Celery) -> None:
    from celery.beat import Service

    from koordweb.jobs.tasks import TICK_SECONDS

    Service(app, max_interval=TICK_SECONDS, scheduler_cls=_BEAT_SCHEDULER).start()  # type: ignore[arg-type]


def end_on_signals() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: end_process())


def share_one_heap() -> None:
    """Call before threads start. glibc would give each a heap of its own, and keep what each has ever needed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def spare_the_collector() -> None:
    """A large cluster is millions of long-lived objects without cycles, which frequent collections only rescan."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def run_worker(app: Celery, queue: str) -> None:
    from koordweb.jobs.tasks import look_for_requests

    def ready(**_: Any) -> None:
        spare_the_collector()
        _in_background(look_for_requests, queue)

    signals.worker_ready.connect(ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: _in_background(_wind_down), weak=False)
    sys.setswitchinterval(_SWITCH_SECONDS)
    share_one_heap()
    options: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
    app.Worker(queues=[queue], hostname=f"{queue}@{os.getpid()}", pool="threads", concurrency=_SLOTS, **options).start()


def _wind_down() -> None:
    """Celery would wait for every task, and for the broker. The database may not answer either."""
    from koordweb.jobs.tasks import wind_down

    _in_background(wind_down, _WIND_DOWN_SECONDS).join(_WIND_DOWN_SECONDS + _STOP_SECONDS)
    end_process()


def end_process() -> NoReturn:
    """Without waiting for busy threads. That loses nothing: no cursor is committed ahead of its rows."""
    try:
        end_plugins()
    finally:
        os._exit(0)


def _in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _child(queue: str) -> None:
    # Ctrl-C reaches the whole process group, and only the parent should act on it.
    if hasattr(os, "setpgrp"):
        os.setpgrp()
    _in_background(_end_with_parent)
    django.setup()
    app = celery_app([queue])
    signals.worker_ready.connect(lambda **_: _in_background(run_beat, app), weak=False)
    # The next `serve` revokes this one's leases, so there is nothing to wind down.
    signals.worker_shutting_down.connect(lambda **_: end_process(), weak=False)
    # Celery's own handlers would announce each child's end on the terminal.
    signals.worker_ready.connect(lambda **_: end_on_signals(), weak=False)
    run_worker(app, queue)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        end_process()


@contextmanager
def embedded_workers(queues: Iterable[str]) -> Iterator[None]:
    """One child process for each queue, restarted if it dies."""
    from koordweb.jobs.outages import outages_reported
    from koordweb.jobs.scheduling import revoke_leases

    require_broker()
    context, done = multiprocessing.get_context("spawn"), threading.Event()

    def start(queue: str) -> BaseProcess:
        child = context.Process(target=_child, args=[queue], name=f"koordweb {queue}", daemon=True)
        child.start()
        return child

    def supervise() -> None:
        while not done.wait(_RESTART_SECONDS):
            for queue, child in children.items():
                if not child.is_alive():
                    logger.warning("The %s worker ended with status %s; restarting it.", queue, child.exitcode)
                    with outages_reported():
                        revoke_leases(queue)
                    if not done.is_set():
                        children[queue] = start(queue)

    children = {queue: start(queue) for queue in queues}
    supervisor = _in_background(supervise)
    try:
        yield
    finally:
        done.set()
        supervisor.join(_STOP_SECONDS / 4)
        for child in children.values():
            child.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for child in children.values():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join(_STOP_SECONDS / 2)
