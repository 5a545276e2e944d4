from datetime import timedelta
from typing import Any

from django.utils import timezone

from koordweb.analysis.recalculation import recalculate
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job

RECALCULATE = "koordweb.recalculate"
_CLOCK_PERIOD = timedelta(seconds=30)
"""Metrics go stale with no event to say so."""


def request_recalculation(cluster: Cluster, **_: Any) -> None:
    request(RECALCULATE, cluster.pk)


@job(RECALCULATE)
def recalculation(lease: Lease) -> None:
    if cluster := Cluster.objects.filter(pk=lease.subject, active=True).first():
        recalculate(cluster, lease, timezone.now())
        request(RECALCULATE, cluster.pk, at=timezone.now() + _CLOCK_PERIOD)
