"""`koordweb serve`: migrations, the web server, workers and beat, from one command."""

import argparse

from django.conf import settings

from koordweb import __version__
from koordweb.cli import accounts
from koordweb.cli.django_setup import database, start_django
from koordweb.cli.locks import folder_lock
from koordweb.cli.webserver import listen, serve_until_stopped
from koordweb.cli.workers import embedded_workers


def run(arguments: argparse.Namespace) -> None:
    start_django(arguments)
    from koordweb.cli.clusters import chosen_clusters
    from koordweb.inventory.clusters import register
    from koordweb.jobs.models import Queue
    from koordweb.jobs.scheduling import revoke_leases

    clusters, notes = chosen_clusters(arguments)
    with folder_lock("serve", wait_seconds=1), listen(arguments.host, arguments.port) as listener:
        with database():
            notes += register(clusters)
            # They may hold every object of a dump.
            clusters.clear()
            for queue in Queue.values:
                revoke_leases(queue)
            advice = accounts.sign_in_advice()
        with embedded_workers(Queue.values):
            where = f"koordweb {__version__} is at {accounts.console_url()}/ and keeps its data in {settings.DATA_DIR}"
            print(*notes, where, advice, sep="\n", flush=True)
            serve_until_stopped(listener)
