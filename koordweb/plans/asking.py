"""Asking for a plan, and what may be done with a saved one: the use cases behind the pages and the API."""

from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from koordweb.accounts.access import access_of
from koordweb.accounts.models import Role, Token
from koordweb.analysis import turns
from koordweb.analysis.results import Missing, Results
from koordweb.analysis.whatif import NotReady, manifest_in
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.plans.plan import Question
from koordweb.engine.plans.planner import tried_objects
from koordweb.inventory.models import Cluster
from koordweb.jobs.models import Job
from koordweb.jobs.scheduling import request
from koordweb.kube.errors import in_plain_words
from koordweb.kube.messages import Message
from koordweb.kube.selector_text import parse_selector
from koordweb.language import gettext
from koordweb.plans.models import PlanQuestion, SavedPlan
from koordweb.plans.tasks import FOLLOWED_FOR, PLAN

Caller = User | Token

MOST_SEARCHES, MOST_PLANS = 3, 200
"""Of one owner in one cluster."""
_LONGEST_QUESTION, _LARGEST_TRIED = 64 * 1024, 4 * 1024**2


class PlanRequest(Question, frozen=True):
    """`start` takes a `subject` or a `manifest`."""

    manifest: Any = None
    """YAML or JSON as text, or one object."""


class TooManySearches(turns.TooMany):
    code = "too_many_searches"


class TooManyPlans(turns.TooMany):
    """Waiting does not help."""

    code, status, headers = "too_many_plans", 409, {}


def owner_of(caller: Caller) -> str:
    """A user's tokens share that user's plans and limits."""
    if isinstance(caller, Token):
        return caller.owner.username if caller.owner else f"token {caller.name}"
    return caller.username


def plans_of(cluster: Cluster) -> QuerySet[SavedPlan]:
    return SavedPlan.objects.filter(cluster=cluster).defer("found_json", "review_json", "tried_json").order_by("-pk")


def find_plan(cluster: Cluster, number: int) -> SavedPlan:
    if saved := SavedPlan.objects.filter(cluster=cluster, pk=number).first():
        return saved
    raise Missing(
        gettext("{cluster} has no plan {number}. It may have been deleted.").format(cluster=cluster, number=number)
    )


def ask(results: Results, written: Any, caller: Caller) -> SavedPlan:
    """Queues a search. Raises `BadQuestion`, `NotReady` or `TooMany`."""
    with turns.question():
        question, manifest = _read(written)
        _require_room(results, caller)
        tried = tried_objects(results.state(), manifest) if manifest else []
    kept = msgspec.json.encode([(type(found).__name__, found) for found in tried])
    if len(kept) > _LARGEST_TRIED:
        raise BadQuestion("manifest", Message("asking.too-large"))
    return _queue(results, caller, msgspec.json.encode(question), kept)


def ask_again(results: Results, saved: SavedPlan, caller: Caller) -> SavedPlan:
    """The same question, of the cluster as it is now. The earlier plan stays, with its way to abandon it."""
    return _queue(results, caller, bytes(saved.question_json), bytes(saved.tried_json))


def may_change(saved: SavedPlan, caller: Caller) -> bool:
    return saved.owner == owner_of(caller) or access_of(caller).allows(Role.EDITOR, saved.cluster.name)


def cancel(saved: SavedPlan, caller: Caller) -> None:
    """A search that has begun leaves its best so far. One that has ended is left as it is."""
    _require_owner(saved, caller)
    row = SavedPlan.objects.filter(pk=saved.pk)
    if not row.filter(state=SavedPlan.State.WAITING).update(state=SavedPlan.State.CANCELLED):
        row.filter(state=SavedPlan.State.SEARCHING).update(stop_asked=True)


@transaction.atomic
def follow(saved: SavedPlan) -> None:
    """Checks an open plan now, and for another `FOLLOWED_FOR`."""
    row = SavedPlan.objects.filter(pk=saved.pk, state__in=SavedPlan.OPEN)
    if not saved.is_followed and row.update(followed_until=timezone.now() + FOLLOWED_FOR):
        request(PLAN, saved.pk)


def delete(saved: SavedPlan, caller: Caller) -> None:
    _require_owner(saved, caller)
    SavedPlan.objects.filter(pk=saved.pk).delete()
    Job.objects.filter(task=PLAN, subject=str(saved.pk), holder="").delete()


def _read(written: Any) -> tuple[PlanQuestion, Any]:
    try:
        parts = msgspec.structs.asdict(msgspec.convert(written, PlanRequest))
    except msgspec.ValidationError as error:
        cause, _, place = in_plain_words(error).partition(" at `")
        known = list(PlanRequest.__struct_fields__)
        raise BadQuestion(place.rstrip("`"), Message("whatif.bad-question", cause=cause, parts=known)) from error
    manifest, question = manifest_in(parts.pop("manifest")), PlanQuestion(**parts)
    if len(msgspec.json.encode(question)) > _LONGEST_QUESTION:
        raise BadQuestion("", Message("asking.too-long"))
    if (question.subject is not None) + (manifest is not None) != (question.goal == "start"):
        raise BadQuestion("subject", Message("plan.one-subject" if question.goal == "start" else "asking.no-subject"))
    if question.max_moves is not None and question.max_moves < 0:
        raise BadQuestion("max_moves", Message("plan.negative-cap"))
    if question.goal != "start" and not question.selector.strip():
        raise BadQuestion("selector", Message("plan.no-selector"))
    for field, text in (("selector", question.selector), *(("exclude_labels", t) for t in question.exclude_labels)):
        try:
            parse_selector(text)
        except ValueError as error:
            raise BadQuestion(field, str(error)) from error
    return question, manifest


def _require_room(results: Results, caller: Caller) -> None:
    if gap := results.gap("Node", "Pod"):
        raise NotReady(gap)
    own = SavedPlan.objects.filter(cluster=results.cluster, owner=owner_of(caller))
    if own.filter(state__in=SavedPlan.UNSEARCHED).count() >= MOST_SEARCHES:
        raise TooManySearches(
            gettext("You have {most_searches} searches under way in {cluster}. Wait for one, or cancel it.").format(
                most_searches=MOST_SEARCHES, cluster=results.cluster
            )
        )
    if own.count() >= MOST_PLANS:
        raise TooManyPlans(
            gettext("You have {most_plans} saved plans in {cluster}. Delete some first.").format(
                most_plans=MOST_PLANS, cluster=results.cluster
            )
        )


@transaction.atomic
def _queue(results: Results, caller: Caller, question: bytes, tried: bytes) -> SavedPlan:
    # The lock keeps requests that come together from all being counted as the first.
    Cluster.objects.select_for_update(no_key=True).filter(pk=results.cluster.pk).first()
    _require_room(results, caller)
    saved = SavedPlan.objects.create(
        cluster=results.cluster, owner=owner_of(caller), question_json=question, tried_json=tried
    )
    request(PLAN, saved.pk)
    return saved


def _require_owner(saved: SavedPlan, caller: Caller) -> None:
    if not may_change(saved, caller):
        raise PermissionDenied(
            gettext("Plan {number} belongs to {owner}. Only they, or an editor, may do that.").format(
                number=saved.pk, owner=saved.owner
            )
        )
