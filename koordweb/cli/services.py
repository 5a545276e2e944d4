"""`koordweb serve`, and its parts as separate commands, for PostgreSQL and Redis."""

from typing import Any

from django.conf import settings

from koordweb import __version__
from koordweb.cli import accounts, workers
from koordweb.cli.clusters import chosen_clusters
from koordweb.cli.django_setup import database, require_broker
from koordweb.cli.errors import CommandError
from koordweb.cli.locks import folder_lock
from koordweb.cli.webserver import listen, serve_until_stopped
from koordweb.inventory.clusters import register
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import revoke_leases


def serve(host: str, port: int, **choices: Any) -> None:
    clusters, notes = chosen_clusters(**choices)
    with folder_lock("serve", wait_seconds=1), listen(host, port) as listener:
        with database():
            notes += register(clusters)
            # They may hold every object of a dump.
            clusters.clear()
            for queue in Queue.values:
                revoke_leases(queue)
            advice = accounts.sign_in_advice()
        with workers.embedded_workers(Queue.values):
            where = f"koordweb {__version__} is at {accounts.console_url()}/ and keeps its data in {settings.DATA_DIR}"
            print(*notes, where, advice, sep="\n", flush=True)
            serve_until_stopped(listener)
    workers.end_process()


def setup(**choices: Any) -> None:
    clusters, notes = chosen_clusters(**choices)
    with database():
        notes += register(clusters)
        print(*notes, accounts.sign_in_advice(), sep="\n")


def web(host: str, port: int) -> None:
    with listen(host, port) as listener:
        print(f"koordweb is at {accounts.console_url()}/", flush=True)
        serve_until_stopped(listener)
    workers.end_process()


def worker(queue: str) -> None:
    _start_on_redis()
    workers.run_worker(workers.celery_app(), queue)


def beat() -> None:
    _start_on_redis()
    workers.run_beat(workers.celery_app(Queue.values))


def _start_on_redis() -> None:
    workers.end_on_signals()
    if not settings.REDIS_URL:
        raise CommandError("Separate workers need a broker. Set REDIS_URL, or use `koordweb serve`, which needs none.")
    require_broker()
