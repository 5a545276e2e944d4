from django.utils import timezone

from koordweb.edits.audit import FIRST_LOOK, SETTLE
from koordweb.edits.bulk import RUN, run_wave
from koordweb.edits.models import BulkEdit
from koordweb.edits.outside import attribute_sightings
from koordweb.edits.recovery import settle_pending
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job


@job(SETTLE, about=Cluster)
def settle_changes(lease: Lease) -> None:
    if cluster := Cluster.objects.filter(pk=lease.subject).first():
        # A cluster that is not being served is not contacted either. Its entries wait for its return.
        if not cluster.active or settle_pending(cluster, lease):
            request(SETTLE, cluster.pk, at=timezone.now() + FIRST_LOOK * (1 if cluster.active else 12))
        attribute_sightings(cluster, lease)


@job(RUN, about=BulkEdit)
def bulk_edit(lease: Lease) -> None:
    if bulk := BulkEdit.objects.filter(pk=lease.subject, state=BulkEdit.State.RUNNING).first():
        run_wave(bulk, lease)
