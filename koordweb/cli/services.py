"""The parts of `koordweb serve` as separate commands, for PostgreSQL and Redis."""

import argparse
import os

from django.conf import settings

from koordweb.cli import accounts, workers
from koordweb.cli.django_setup import database, require_broker, start_django
from koordweb.cli.errors import CommandError
from koordweb.cli.webserver import listen, serve_until_stopped


def setup(arguments: argparse.Namespace) -> None:
    start_django(arguments)
    from koordweb.cli.clusters import chosen_clusters
    from koordweb.inventory.clusters import register

    clusters, notes = chosen_clusters(arguments)
    with database():
        notes += register(clusters)
        print(*notes, accounts.sign_in_advice(), sep="\n")


def web(arguments: argparse.Namespace) -> None:
    start_django(arguments)
    with listen(arguments.host, arguments.port) as listener:
        print(f"koordweb is at {accounts.console_url()}/", flush=True)
        serve_until_stopped(listener)


def worker(arguments: argparse.Namespace) -> None:
    _start_on_redis(arguments)
    workers.run_worker(workers.celery_app(), arguments.queue)


def beat(arguments: argparse.Namespace) -> None:
    _start_on_redis(arguments)
    from koordweb.jobs.models import Queue

    workers.run_beat(workers.celery_app(Queue.values))


def _start_on_redis(arguments: argparse.Namespace) -> None:
    workers.end_on_signals()
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    start_django(arguments)
    if not settings.REDIS_URL:
        raise CommandError("Separate workers need a broker. Set REDIS_URL, or use `koordweb serve`, which needs none.")
    require_broker()
