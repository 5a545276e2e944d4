"""The audit log and bulk edits. Both are the user's data, so they name clusters and nodes and depend on neither."""

import json
from typing import Any, NoReturn

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy, pgettext_lazy

from koordweb.accounts.models import Token
from koordweb.edits.texts import Texts
from koordweb.kube import keys
from koordweb.language import gettext as _


class Uneditable(Exception):
    def __init__(self) -> None:
        super().__init__("The audit log cannot be edited. Undo a change instead.")


class Sides(models.Model):
    """A node's annotations before and after, as JSON in text columns: PostgreSQL's own JSON type takes no NUL."""

    node = models.CharField(max_length=253)
    before_json = models.TextField()
    after_json = models.TextField()

    class Meta:
        abstract = True

    @staticmethod
    def columns(node: str, before: Texts | None, after: Texts) -> dict[str, Any]:
        return {"node": node, "before_json": json.dumps(before), "after_json": json.dumps(after)}

    @property
    def before(self) -> Texts:
        return json.loads(self.before_json) or {}

    @property
    def after(self) -> Texts:
        return dict(json.loads(self.after_json))


class BulkEdit(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", gettext_lazy("Running")
        DONE = "done", gettext_lazy("Done")
        PARTIAL = "partial", gettext_lazy("Partial")
        HALTED = "halted", gettext_lazy("Halted")
        CANCELLED = "cancelled", gettext_lazy("Cancelled")

    cluster = models.CharField(max_length=253)
    at = models.DateTimeField("started", default=timezone.now)
    actor = models.TextField("who")
    # It goes on only while the one of these that started it still exists, and may edit.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    token = models.ForeignKey(Token, models.SET_NULL, null=True, related_name="+")
    reason = models.TextField("why", blank=True)
    selector = models.TextField(blank=True)
    wave_size = models.PositiveIntegerField()
    pause_seconds = models.PositiveIntegerField()
    undoes = models.ForeignKey("self", models.PROTECT, null=True, related_name="undone_by")
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    detail = models.TextField(blank=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return _("Bulk edit {number}").format(number=self.pk)


class Target(Sides):
    """One node of a bulk edit. How it fared is in its audit entry alone, so the two cannot disagree."""

    bulk = models.ForeignKey(BulkEdit, models.CASCADE, related_name="targets")
    wave = models.PositiveIntegerField(help_text="0 for a node that is already as asked.")
    confirmed = models.JSONField(default=list, help_text="The codes of the warnings that were accepted for it.")
    undoes = models.ForeignKey("Change", models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return self.node


class ChangeQuerySet(models.QuerySet["Change"]):
    _PROGRESS = frozenset({"outcome", "detail", "settled_at", "base_version", "sent_at", "mirrored"})

    def update(self, **fields: Any) -> int:
        if not fields.keys() <= self._PROGRESS:
            raise Uneditable
        return super().update(**fields)

    def delete(self) -> NoReturn:
        raise Uneditable

    def record(self, node: str, before: Texts, after: Texts, **fields: Any) -> "Change":
        touches = {
            "touches_reservation": keys.NODE_RESERVATION in after,
            "touches_system_qos": keys.SYSTEM_QOS in after,
        }
        return self.create(**Sides.columns(node, {key: before.get(key) for key in after}, after), **touches, **fields)


class Change(Sides):
    """One attempt to change a node, or one change that somebody made elsewhere."""

    class Outcome(models.TextChoices):
        PENDING = "pending", pgettext_lazy("of a change", "Pending")
        APPLIED = "applied", gettext_lazy("Applied")
        CONFLICT = "conflict", gettext_lazy("Conflict")
        FAILED = "failed", gettext_lazy("Failed")
        UNKNOWN = "unknown", gettext_lazy("Unknown")

    class Origin(models.TextChoices):
        KOORDWEB = "koordweb", "koordweb"
        OUTSIDE = "outside", gettext_lazy("Outside koordweb")

    cluster = models.CharField(max_length=253)
    at = models.DateTimeField("when", default=timezone.now)
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.KOORDWEB)
    actor = models.TextField(blank=True)
    reason = models.TextField("why", blank=True)
    confirmed = models.JSONField(default=list)
    touches_reservation = models.BooleanField()
    touches_system_qos = models.BooleanField()
    target = models.OneToOneField(Target, models.PROTECT, null=True, related_name="change")
    undoes = models.ForeignKey("self", models.PROTECT, null=True, related_name="undone_by")

    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    detail = models.TextField(blank=True)
    settled_at = models.DateTimeField(null=True)
    base_version = models.TextField(blank=True, help_text="The Node's resourceVersion that the last patch named.")
    sent_at = models.DateTimeField(default=timezone.now, help_text="When that patch was about to be sent.")
    mirrored = models.BooleanField(default=False, help_text="Whether the sync has caught up with it.")

    objects = ChangeQuerySet.as_manager()

    class Meta:
        verbose_name = "audit log entry"
        verbose_name_plural = "audit log entries"
        ordering = ["-at", "-id"]
        indexes = [
            models.Index(fields=["cluster", "at"], name="changes_by_time"),
            models.Index(fields=["cluster", "node", "at"], name="changes_by_node"),
            models.Index(fields=["cluster", "mirrored", "outcome"], name="changes_in_flight"),
        ]

    def __str__(self) -> str:
        return _("Change {number} to {node}").format(number=self.pk, node=self.node)

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise Uneditable
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Uneditable


class Sighting(Sides):
    """What the sync saw of a Node, kept until it is known whether koordweb's own patch explains it."""

    cluster = models.CharField(max_length=253)
    at = models.DateTimeField(default=timezone.now)
    resource_version = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.node} at {self.resource_version}"

    def follows(self, change: Change) -> bool:
        """A patch names the version that it replaces, so every later version of the Node comes after it."""
        versions = self.resource_version, change.base_version
        return int(versions[0]) > int(versions[1]) if all(map(str.isdecimal, versions)) else self.at > change.sent_at
