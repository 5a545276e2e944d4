from django.db import models


class Queue(models.TextChoices):
    SYNC = "sync"
    WORK = "work"


class Job(models.Model):
    """Work on one subject, which at most one worker does at a time."""

    task = models.CharField(max_length=100)
    subject = models.CharField(max_length=100)
    queue = models.CharField(max_length=10, choices=Queue)
    due_at = models.DateTimeField(null=True, help_text="When it should next run. Null when nothing has asked for it.")
    holder = models.CharField(max_length=32, blank=True)
    busy_until = models.DateTimeField(null=True, help_text="Until when it is leased, in the broker or backing off.")
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "subject"], name="one_job_per_task_and_subject")]

    def __str__(self) -> str:
        return f"{self.task} {self.subject}"
