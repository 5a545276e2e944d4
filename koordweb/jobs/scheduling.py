"""Asking for jobs, and handing the due ones to Celery."""

from datetime import datetime, timedelta

from celery import current_app
from django.db import connection, transaction
from django.db.models import Case, F, Q, Value, When
from django.utils import timezone

from koordweb.jobs.models import Job, Queue

_TIME_IN_BROKER = timedelta(seconds=10)
"""After this a message is taken for lost and sent again. A duplicate fails to claim the lease."""


def request(task: str, subject: object, queue: Queue = Queue.WORK, at: datetime | None = None) -> None:
    """Have the job run no later than `at`. Requests coalesce, and one made while it runs makes it run again."""
    at = at or timezone.now()
    row = Job.objects.filter(task=task, subject=str(subject))
    sooner = Case(When(due_at__lt=at, then=F("due_at")), default=Value(at))
    with transaction.atomic(savepoint=False):
        # The row is locked even when it is due already, so that no run starts before the caller's changes show.
        if Job.objects.filter(pk__in=row.select_for_update(skip_locked=True)).update(due_at=sooner):
            return
        if not Job.objects.get_or_create(task=task, subject=str(subject), defaults={"queue": queue, "due_at": at})[1]:
            # Its worker is writing, and may be waiting for rows that the caller has locked.
            transaction.on_commit(lambda: row.update(due_at=sooner))


def error_of(task: str, subject: object) -> str:
    """Why the job's last run failed. Empty if it did not."""
    return Job.objects.filter(task=task, subject=str(subject)).values_list("error", flat=True).first() or ""


def any_requested(queue: str) -> bool:
    """Whether a due job is waiting to be sent. Asked so often that the ORM would be most of the cost."""
    waiting = "queue = %s AND holder = '' AND due_at <= %s AND (busy_until IS NULL OR busy_until < %s)"
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {Job._meta.db_table} WHERE {waiting} LIMIT 1", [queue, now, now])
        return cursor.fetchone() is not None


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
