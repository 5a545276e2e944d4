from contextlib import closing

from koordweb.inventory.clusters import SYNC, source_of
from koordweb.inventory.models import Cluster
from koordweb.inventory.sync import follow
from koordweb.jobs.leases import Lease
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job


@job(SYNC, about=Cluster)
def sync(lease: Lease) -> None:
    cluster = Cluster.objects.filter(pk=lease.subject, active=True).first()
    if cluster is None:
        return
    with closing(source_of(cluster)) as source:
        follow(cluster, source, lease)
    request(SYNC, cluster.pk, Queue.SYNC)
