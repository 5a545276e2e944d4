"""Uploads in the test's own database, with their jobs run in the test's thread."""

import io

from django.utils import timezone

from koordweb.accounts.access import Access
from koordweb.accounts.models import Role
from koordweb.analysis.tasks import RECALCULATE, recalculation
from koordweb.inventory.dumps.importing import advance
from koordweb.inventory.dumps.uploads import IMPORT, receive
from koordweb.jobs.leases import Lease
from koordweb.jobs.models import Job

ADMIN = Access("tests", {"": Role.ADMIN})


def run_job(task, work, subject):
    """Whether or not it is due, and even if a worker died holding it."""
    jobs = Job.objects.filter(task=task, subject=subject)
    jobs.update(holder="", due_at=timezone.now())
    lease = Lease.claim(jobs.get().pk)
    work(lease)
    lease.release()


def run_import(subject):
    run_job(IMPORT, advance, subject)
    if Job.objects.filter(task=RECALCULATE, subject=subject).exists():
        run_job(RECALCULATE, recalculation, subject)


def uploaded(name, content):
    return receive(ADMIN, name, [(f"{name}.json", io.BytesIO(content))])


def imported(name, content):
    cluster = uploaded(name, content)
    run_import(cluster.pk)
    return cluster
