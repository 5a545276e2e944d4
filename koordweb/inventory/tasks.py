import random
from contextlib import closing
from datetime import timedelta

from django.utils import timezone

from koordweb.inventory.clusters import SYNC, source_of
from koordweb.inventory.models import Cluster
from koordweb.inventory.sync import follow
from koordweb.jobs.leases import Lease
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job


@job(SYNC)
def sync(lease: Lease) -> None:
    cluster = Cluster.objects.filter(pk=lease.subject, active=True).first()
    if cluster is None:
        return
    with closing(source_of(cluster)) as source:
        reached = follow(cluster, source, lease)
    pause = timedelta(seconds=0 if reached else random.uniform(3, 6))
    request(SYNC, cluster.pk, Queue.SYNC, timezone.now() + pause)
