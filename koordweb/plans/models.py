"""A plan as it is kept. It is the user's data, so its sentences are kept too, which outlive their codes."""

from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy, pgettext_lazy

from koordweb.engine.plans.plan import Plan, Question, Review
from koordweb.engine.plans.progress_nodes import TouchedNode
from koordweb.engine.plans.recipe import Recipe
from koordweb.inventory.models import Cluster
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject
from koordweb.plans.sentences import decoded, message_of
from koordweb.wording import say


class PlanQuestion(Question, frozen=True):
    """What a plan was asked to do."""


class Found(msgspec.Struct):
    """What a search leaves."""

    plan: Plan
    recipe: Recipe
    nodes: list[TouchedNode]


class SavedPlan(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting", gettext_lazy("waiting its turn")
        SEARCHING = "searching", gettext_lazy("searching")
        CANCELLED = "cancelled", gettext_lazy("cancelled")
        FAILED = "failed", gettext_lazy("failed")
        NO_PLAN = "no-plan", gettext_lazy("no plan")
        HOLDS = "holds", pgettext_lazy("of a plan", "holds")
        BROKEN = "broken", gettext_lazy("no longer holds")
        DONE = "done", gettext_lazy("done")

    UNSEARCHED = (State.WAITING, State.SEARCHING)
    OPEN = (State.HOLDS, State.BROKEN)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    owner = models.CharField(max_length=300, help_text="The user who asked, or a token that belongs to nobody.")
    created_at = models.DateTimeField(default=timezone.now)
    question_json = models.BinaryField()
    tried_json = models.BinaryField(default=b"[]", help_text="A manifest's slim objects. Its text is never kept.")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    stop_asked = models.BooleanField(default=False)
    percent = models.PositiveSmallIntegerField(default=0, help_text="Of the search.")
    headline = models.TextField(blank=True, help_text="The answer, or why the search failed.")
    headline_json = models.TextField(blank=True, help_text="Its message.")
    found_json = models.BinaryField(null=True)
    review_json = models.BinaryField(null=True)
    checked_at = models.DateTimeField(null=True, help_text="Up to when the cluster's changes are in the review.")
    generation = models.CharField(max_length=32, blank=True, help_text="Of the analysis that the review saw.")
    followed_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"plan {self.pk}"

    @cached_property
    def question(self) -> PlanQuestion:
        return msgspec.json.decode(self.question_json, type=PlanQuestion)

    @cached_property
    def tried(self) -> list[KubeObject]:
        kept = msgspec.json.decode(self.tried_json, type=list[tuple[str, msgspec.Raw]])
        return [KINDS[kind].restore(bytes(body)) for kind, body in kept]

    @cached_property
    def found(self) -> Found | None:
        return decoded(self.found_json, Found) if self.found_json else None

    @cached_property
    def review(self) -> Review | None:
        return decoded(self.review_json, Review) if self.review_json else None

    @property
    def answer(self) -> str:
        """The headline, in the reader's language."""
        return say(message_of(self.headline, self.headline_json))

    @property
    def is_unsearched(self) -> bool:
        return self.state in self.UNSEARCHED

    @property
    def is_followed(self) -> bool:
        return self.state in self.OPEN and self.followed_until is not None and self.followed_until > timezone.now()

    @property
    def mark(self) -> str:
        """Names what its commands make. The time keeps it apart from a plan of another koordweb."""
        return f"plan-{self.pk}-{self.created_at:%m%d%H%M}"
