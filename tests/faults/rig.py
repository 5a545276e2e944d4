"""koordweb's jobs and pages in the test's own process, where their waits can be shortened."""

import threading
from contextlib import suppress

from django.db import OperationalError, connection

from koordweb.analysis import tasks as analysis
from koordweb.inventory import tasks as inventory
from koordweb.inventory.clusters import SYNC, Registration, register
from koordweb.inventory.models import Cluster, FeedState
from koordweb.jobs.leases import Lease, stopping
from koordweb.jobs.models import Job
from koordweb.jobs.tasks import perform
from tests.faults import checks
from tests.faults.checks import ADMIN, CLUSTER
from tests.support.programs import eventually


def _query(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def _work(task, function):
    while not stopping.wait(0.05):
        with suppress(OperationalError):
            for job_id in Job.objects.filter(task=task, due_at__isnull=False).values_list("pk", flat=True):
                if lease := Lease.claim(job_id):
                    perform(function, lease, Cluster)
    connection.close()


class Rig:
    def __init__(self, plane, proxy, folder, client):
        self.plane, self.proxy, self.folder, self.client = plane, proxy, folder, client
        self._threads = []

    def configure(self, user=ADMIN, **cluster):
        self._proxied = not cluster
        return checks.write_kubeconfig(self.folder / "config", prod=(cluster or {"server": self.proxy.url}, user))

    def start(self, user=ADMIN, **cluster):
        register([Registration(CLUSTER, Cluster.Origin.LIVE, str(self.configure(user, **cluster)))])
        for job in ((SYNC, inventory.sync), (analysis.RECALCULATE, analysis.recalculation)):
            self._threads.append(threading.Thread(target=_work, args=job))
            self._threads[-1].start()
        return self

    def stop(self):
        stopping.set()
        while self._threads:
            self._threads.pop().join()
        stopping.clear()

    def feed(self, name):
        return FeedState.objects.filter(name=name).first() or FeedState()

    def converges(self):
        """The mirror comes to equal the API server, and koordweb to say that all is well."""
        held = checks.held_by(self.plane)

        def settled():
            states = list(FeedState.objects.values_list("state", flat=True))
            assert set(states) <= {"watching", "absent"}
            assert not self._proxied or len(self.proxy.watches()) >= states.count("watching")
            return checks.assert_mirrors(held, _query) and checks.assert_in_step(held, self.client.get)

        eventually(settled)

    def page_says(self, text, path="nodes/"):
        def says():
            assert text in checks.text_of(self.client.get(f"/clusters/{CLUSTER}/{path}"))
            return True

        eventually(says)

    def every_page_says(self, text):
        self.page_says(text)
        checks.assert_pages_answer(self.client.get, text)
