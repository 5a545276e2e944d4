"""Leases: the proof that one worker, and no other, may write a job's results."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from koordweb.jobs.models import Job

LEASE = timedelta(seconds=30)
stopping = threading.Event()
"""Set when this process is asked to end. Long jobs watch it."""


class LeaseLost(Exception):
    """Another worker has taken the job over."""


@dataclass(frozen=True, eq=False)
class Lease:
    job: Job

    @property
    def subject(self) -> str:
        return self.job.subject

    @classmethod
    def claim(cls, job_id: int) -> "Lease | None":
        """None when the job is not due, or another worker has it. A dead worker's job counts as due."""
        now, holder = timezone.now(), uuid.uuid4().hex
        free = Q(holder="", due_at__lte=now) | (~Q(holder="") & Q(busy_until__lt=now))
        if Job.objects.filter(free, pk=job_id).update(holder=holder, busy_until=now + LEASE, due_at=None):
            return next((cls(job) for job in Job.objects.filter(pk=job_id, holder=holder)), None)
        return None

    def renew(self) -> None:
        if not self._held().update(busy_until=timezone.now() + LEASE):
            raise LeaseLost(str(self.job))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that commits only if the lease is still ours. It locks the job's row until then."""
        with transaction.atomic():
            if connection.vendor == "postgresql":
                # A worker that freezes, or whose host is lost, would otherwise keep that lock for hours.
                with connection.cursor() as cursor:
                    cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{LEASE.seconds}s'")
            self.renew()
            yield

    def is_requested(self) -> bool:
        """Whether the job has fallen due again. It is asked so often that the ORM would be most of the cost."""
        with connection.cursor() as cursor:
            query = f"SELECT 1 FROM {Job._meta.db_table} WHERE id = %s AND due_at <= %s"
            cursor.execute(query, [self.job.pk, connection.ops.adapt_datetimefield_value(timezone.now())])
            return cursor.fetchone() is not None

    def take_request(self) -> bool:
        """If it has, this lease is for that run too. Reading first keeps SQLite's one write lock free."""
        return self.is_requested() and bool(
            self._held().update(due_at=None, error="", busy_until=timezone.now() + LEASE)
        )

    def clear_error(self) -> None:
        """For a long job, once it is past whatever made its last run fail."""
        if self.job.error:
            self._held().update(error="")
            self.job.error = ""

    def give_back(self, error: str = "", pause: timedelta | None = None) -> None:
        """Release a job that is unfinished, so that it runs again."""
        now = timezone.now()
        self._held().update(holder="", error=error, due_at=now, busy_until=now + pause if pause else None)

    def release(self) -> None:
        self._held().update(holder="", error="", busy_until=None)

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, holder=self.job.holder)
