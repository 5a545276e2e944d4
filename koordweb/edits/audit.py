"""Writing the audit log. An entry is committed before its patch is sent, and settled afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

from django.db import transaction
from django.utils import timezone, translation

from koordweb.edits.errors import EditError, StaleEdit, WrongState
from koordweb.edits.models import BulkEdit, Change, ChangeQuerySet, Target
from koordweb.edits.reports import Hazard
from koordweb.edits.texts import Texts
from koordweb.inventory.models import Cluster
from koordweb.jobs.scheduling import request
from koordweb.kube.units import printable
from koordweb.language import ENGLISH, speaking
from koordweb.wording import say

E = TypeVar("E", bound=EditError)
Outcome = Change.Outcome

SETTLE = "koordweb.settle_changes"
FIRST_LOOK = timedelta(seconds=5)
"""A pending entry that is younger is left to its writer."""


def settle(entries: ChangeQuerySet, outcome: Change.Outcome, detail: str = "") -> None:
    entries.update(outcome=outcome, detail=printable(detail), settled_at=timezone.now())


def _in_english(error: EditError) -> str:
    with translation.override(ENGLISH):
        return str(error)


@dataclass
class Entry:
    """One attempt's way through the log."""

    cluster: Cluster
    node: str
    actor: str
    reason: str
    undoes: Change | None = None
    target: Target | None = None
    _id: int = field(init=False)

    @transaction.atomic
    def open(self, before: Texts, after: Texts, base_version: str = "", accepted: Iterable[Hazard] = ()) -> None:
        # Locks the bulk edit's row, so that no node is begun once a cancellation has been acknowledged.
        running = BulkEdit.objects.filter(state=BulkEdit.State.RUNNING)
        if self.target and not running.filter(pk=self.target.bulk_id).update(finished_at=None):
            raise WrongState(f"Bulk edit {self.target.bulk_id} is no longer running.")
        with speaking(ENGLISH):
            confirmed = [say(hazard.detail) for hazard in accepted]
        self._id = Change.objects.record(
            self.node,
            before,
            after,
            cluster=self.cluster.name,
            actor=self.actor,
            reason=printable(self.reason),
            confirmed=confirmed,
            undoes=self.undoes,
            target=self.target,
            base_version=base_version,
        ).pk
        # Asked for now, because a process that dies in the patch can ask for nothing later.
        request(SETTLE, self.cluster.pk, at=timezone.now() + FIRST_LOOK)

    def retry(self, base_version: str) -> bool:
        """False if the entry has been given up on meanwhile, so that no further patch may be sent."""
        return bool(self._row.filter(outcome=Outcome.PENDING).update(base_version=base_version, sent_at=timezone.now()))

    def applied(self) -> Change:
        self._settle(Outcome.APPLIED, "")
        return self._row.get()

    def failed(self, error: E) -> E:
        self._settle(Outcome.CONFLICT if isinstance(error, StaleEdit) else Outcome.FAILED, _in_english(error))
        error.change = self._id
        return error

    def in_doubt(self, error: E) -> E:
        self._row.filter(outcome=Outcome.PENDING).update(detail=printable(_in_english(error)))
        error.change = self._id
        return error

    @property
    def _row(self) -> ChangeQuerySet:
        return Change.objects.filter(pk=self._id)

    def _settle(self, outcome: Change.Outcome, detail: str) -> None:
        """The writer heard the server's answer, so its word stands over whatever recovery has inferred."""
        settle(self._row, outcome, detail)
        request(SETTLE, self.cluster.pk)
