"""Asking for jobs, and handing the due ones to Celery."""

from datetime import datetime, timedelta

from celery import current_app
from django.db.models import Q
from django.utils import timezone

from koordweb.jobs.models import Job, Queue

_TIME_IN_BROKER = timedelta(seconds=10)
"""After this a message is taken for lost and sent again. A duplicate fails to claim the lease."""


def request(task: str, subject: object, queue: Queue = Queue.WORK, at: datetime | None = None) -> None:
    """Have the job run no later than `at`. Requests coalesce, and one made while it runs makes it run again."""
    at = at or timezone.now()
    job, created = Job.objects.get_or_create(task=task, subject=str(subject), defaults={"queue": queue, "due_at": at})
    if not created:
        Job.objects.filter(Q(due_at=None) | Q(due_at__gt=at), pk=job.pk).update(due_at=at)


def error_of(task: str, subject: object) -> str:
    """Why the job's last run failed. Empty if it did not."""
    return Job.objects.filter(task=task, subject=str(subject)).values_list("error", flat=True).first() or ""


def dispatch(queue: str) -> None:
    now = timezone.now()
    wanted = Q(due_at__lte=now) | ~Q(holder="")
    ready = Job.objects.filter(wanted, Q(busy_until=None) | Q(busy_until__lt=now), queue=queue)
    for job_id, task in list(ready.values_list("pk", "task")):
        if ready.filter(pk=job_id).update(holder="", due_at=now, busy_until=now + _TIME_IN_BROKER):
            current_app.send_task(task, [job_id], queue=queue, expires=_TIME_IN_BROKER.total_seconds())


def revoke_leases(queue: str) -> None:
    """For when the queue's worker is known to be dead, so that nothing waits for its leases to run out."""
    jobs = Job.objects.filter(queue=queue)
    jobs.exclude(holder="").update(due_at=timezone.now(), holder="")
    jobs.update(busy_until=None)
