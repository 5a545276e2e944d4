"""A cluster in the test's own database, fed through the real writer and recalculation, with no threads."""

import json

from django.utils import timezone

from koordweb.analysis.recalculation import recalculate
from koordweb.analysis.results import Results
from koordweb.inventory.inbox import Events, FeedError, Page
from koordweb.inventory.models import Cluster, FeedState
from koordweb.inventory.writer import Writer
from koordweb.jobs.leases import Lease
from koordweb.jobs.models import Job
from koordweb.jobs.scheduling import request
from koordweb.kube.kinds import KINDS
from koordweb.sources.base import Batch
from koordweb.sources.feeds import feeds_for


def lease_for(subject, task="test"):
    request(task, subject)
    return Lease.claim(Job.objects.get(task=task, subject=subject).pk)


def _read(manifest):
    return KINDS[manifest["kind"]].read(json.dumps(manifest).encode())


class Mirrored:
    def __init__(self, name="test", **fields):
        self.cluster = Cluster.objects.create(name=name, **{"origin": "live", "api_version": "v1.34.3"} | fields)
        self.lease = lease_for(self.cluster.pk)
        self.writer = Writer(self.cluster, self.lease)
        self.writer.expect(feeds_for())
        self.feeds = {feed.kind.name: feed for feed in feeds_for() if not feed.optional}

    def list(self, manifests):
        for feed in feeds_for():
            own = [m for m in manifests if m["kind"] == feed.kind.name and not feed.optional]
            self.writer.write([Page(feed, Batch([(_read(m), True) for m in own], "1"), first=True)])
        return self

    def change(self, manifest, exists=True):
        self.writer.write([Events(self.feeds[manifest["kind"]], Batch([(_read(manifest), exists)], "2"))])
        return self

    def trouble(self, kind, state, detail="The API server said no."):
        self.writer.write([FeedError(self.feeds[kind], FeedState.State(state), detail)])
        return self

    def settle(self, now=None):
        self.writer.heartbeat()
        while self.make_pass(now) is not None:
            pass
        return self

    def make_pass(self, now=None):
        return recalculate(Cluster.objects.get(pk=self.cluster.pk), self.lease, now or timezone.now())

    @property
    def results(self):
        return Results(Cluster.objects.get(pk=self.cluster.pk))


def stored(mirrored):
    results = mirrored.results
    return {
        "nodes": [row.report for row in results.nodes()],
        "reservations": [row.report for row in results.reservations()],
        "pending": [row.explanation for row in results.pending()],
        "findings": [row.report for row in results.findings()],
        "totals": results.analysis.totals,
    }
