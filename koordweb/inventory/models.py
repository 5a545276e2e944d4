from datetime import datetime
from functools import cached_property

import msgspec
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy

from koordweb.sources.dumps import DumpReport


class Cluster(models.Model):
    class Origin(models.TextChoices):
        LIVE = "live"
        DEMO = "demo"
        DUMP = "dump"

    name = models.CharField(max_length=253, unique=True)
    origin = models.CharField(max_length=10, choices=Origin)
    active = models.BooleanField(default=True, help_text="Whether the latest start named it.")
    kubeconfig = models.TextField(blank=True, help_text="Where the server finds it. Never its content.")
    demo_nodes = models.PositiveIntegerField(default=0)
    allow_writes = models.BooleanField(default=False)
    koordinator = models.CharField(max_length=50, blank=True, help_text="Overrides the releases in the image tags.")
    created_at = models.DateTimeField(auto_now_add=True)

    fingerprint = models.TextField(blank=True)
    api_version = models.CharField(max_length=100, blank=True)
    revision = models.BigIntegerField(default=0, help_text="Rises with every change to the mirror.")
    pressing_revision = models.BigIntegerField(db_default=0, help_text="Of its last change that was no routine report.")
    synced_at = models.DateTimeField(null=True, help_text="When the mirror was last known to be current.")
    captured_at = models.DateTimeField(null=True, help_text="When a dump was taken. Null for other clusters.")

    def __str__(self) -> str:
        return self.name

    def now(self) -> datetime:
        """The time at which it is judged."""
        return self.captured_at or timezone.now()


class FeedState(models.Model):
    """How far one list and watch has got, or what a dump has of one kind."""

    class State(models.TextChoices):
        LISTING = "listing", gettext_lazy("Listing")
        WATCHING = "watching", gettext_lazy("Watching")
        ABSENT = "absent", gettext_lazy("Not installed")
        FORBIDDEN = "forbidden", gettext_lazy("Forbidden")
        FAILING = "failing", gettext_lazy("Failing")
        HELD = "held", gettext_lazy("In the dump")
        EMPTY = "empty", gettext_lazy("Assumed empty")
        MISSING = "missing", gettext_lazy("Missing")

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="feeds")
    name = models.CharField(max_length=150)
    kind = models.CharField(max_length=50)
    optional = models.BooleanField()
    state = models.CharField(max_length=10, choices=State, default=State.LISTING)
    detail = models.TextField(blank=True)
    complete = models.BooleanField(default=False, help_text="Whether the mirror holds a whole list, however old.")
    objects_listed = models.PositiveIntegerField(default=0)
    cursor = models.CharField(max_length=100, blank=True)
    schema_hash = models.CharField(max_length=16, blank=True, help_text="Of the code that made its objects slim.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_state_per_feed")]

    def __str__(self) -> str:
        return self.name

    @property
    def settled(self) -> bool:
        return self.complete or self.state != self.State.LISTING

    @property
    def gap(self) -> str:
        """Why answers that need this feed cannot be given. Empty when they can."""
        if self.complete or self.optional:
            return ""
        if self.state == self.State.MISSING:
            return self.detail
        if self.state == self.State.LISTING:
            return f"The {self.name} have not been listed yet."
        return f"The {self.name} could not be read. {self.detail}"


class MirroredObject(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    kind = models.CharField(max_length=50)
    key = models.CharField(max_length=317, help_text="`namespace/name`")
    feed = models.CharField(max_length=150)
    node = models.TextField(blank=True)
    phase = models.TextField(blank=True)
    unreadable = models.BooleanField(default=False)
    digest = models.BigIntegerField()
    body = models.BinaryField(help_text="The slim object, as JSON.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind", "key"], name="one_row_per_object")]
        indexes = [
            models.Index(fields=["cluster", "node", "digest"], name="digests_by_node"),
            models.Index(fields=["cluster", "kind", "phase", "key"], name="objects_by_phase"),
            models.Index(fields=["cluster"], condition=models.Q(unreadable=True), name="unreadable_objects"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class NodeMark(models.Model):
    """The mirror's revision at which one of a node's objects last changed."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    node = models.TextField()
    revision = models.BigIntegerField()
    pressing_revision = models.BigIntegerField(db_default=0, help_text="Of its last change that was no routine report.")
    ledger_revision = models.BigIntegerField(
        db_default=0, help_text="Up to which its stored ledger is ahead of its other rows."
    )
    since = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "node"], name="one_mark_per_node")]
        indexes = [models.Index(fields=["cluster", "revision"], name="marks_by_revision")]

    def __str__(self) -> str:
        return f"{self.node} at {self.revision}"


class DemoEdit(models.Model):
    """The demo's own copy of an edited node's annotations."""

    cluster = models.ForeignKey(Cluster, models.CASCADE)
    node = models.CharField(max_length=253)
    annotations = models.JSONField()
    version = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "node"], name="one_demo_edit_per_node")]

    def __str__(self) -> str:
        return self.node


class DumpImport(models.Model):
    """Where a dump's cluster came from, and how far it has got. An upload's mirror is the user's data, not a cache."""

    class State(models.TextChoices):
        RECEIVING = "receiving", gettext_lazy("Arriving")
        WAITING = "waiting", gettext_lazy("Waiting for a worker")
        READING = "reading", gettext_lazy("Reading")
        STORING = "storing", gettext_lazy("Storing")
        DONE = "done", gettext_lazy("Imported")
        FAILED = "failed", gettext_lazy("Failed")
        DELETED = "deleted", gettext_lazy("Deleted")

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="dump")
    is_upload = models.BooleanField(help_text="False for one that --from named.")
    actor = models.TextField(blank=True)
    files = models.JSONField()
    state = models.CharField(max_length=10, choices=State, default=State.RECEIVING)
    touched_at = models.DateTimeField(default=timezone.now, help_text="When its latest part arrived.")
    attempts = models.PositiveSmallIntegerField(default=0)
    total = models.BigIntegerField(default=0, help_text="Bytes uploaded.")
    object_count = models.PositiveIntegerField(default=0)
    done = models.BigIntegerField(default=0, help_text="Bytes while reading, objects while storing.")
    key = models.BinaryField(default=b"", help_text="Opens its parts. Erased when the import ends.")
    error = models.TextField(blank=True)
    report_json = models.BinaryField(default=b"{}")

    def __str__(self) -> str:
        return f"the import of {self.cluster}"

    @property
    def percent(self) -> int:
        """Reading and storing count for half each."""
        if self.state == self.State.READING:
            return min(50, 50 * self.done // max(self.total, 1))
        if self.state == self.State.STORING:
            return min(99, 50 + 50 * self.done // max(self.object_count, 1))
        return 100 if self.state == self.State.DONE else 0

    @cached_property
    def report(self) -> DumpReport:
        return msgspec.json.decode(self.report_json, type=DumpReport)


class UploadPart(models.Model):
    upload = models.ForeignKey(DumpImport, models.CASCADE, related_name="parts", db_index=False)
    file = models.PositiveIntegerField()
    number = models.PositiveIntegerField()
    content = models.BinaryField(help_text="Compressed and encrypted.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "file", "number"], name="one_row_per_part")]

    def __str__(self) -> str:
        return f"part {self.number} of file {self.file}"
