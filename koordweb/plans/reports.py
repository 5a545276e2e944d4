"""A saved plan as the API gives it, and as a shell script."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from koordweb.engine.plans.plan import Plan, Review
from koordweb.engine.plans.progress_nodes import TouchedNode
from koordweb.engine.plans.recipe import Recipe, RecipeStep
from koordweb.jobs.scheduling import error_of
from koordweb.plans.models import PlanQuestion, SavedPlan
from koordweb.plans.tasks import PLAN
from koordweb.wording.scripts import script


class PlanSummary(msgspec.Struct):
    id: int
    url: str
    owner: str
    created_at: datetime
    question: PlanQuestion
    state: Literal["waiting", "searching", "cancelled", "failed", "no-plan", "holds", "broken", "done"]
    percent: int
    """Of the search."""
    headline: str | None
    """The answer, or why the search failed."""
    checked_at: datetime | None
    """Up to when the cluster's changes are in `state` and `review`."""
    followed: bool
    """Whether it is still being checked as the cluster changes."""


class PlanDetail(PlanSummary):
    plan: Plan | None
    review: Review | None
    recipe: Recipe | None
    nodes: list[TouchedNode]
    script: str | None
    """The recipe's steps, for `sh`. Null where kubectl has nothing to do, or a step no longer holds."""
    abandon_script: str | None
    job_error: str | None
    """Why its job last failed, while that is being tried again."""


def summary_of(saved: SavedPlan, url: str) -> PlanSummary:
    state: Any = saved.state
    facts = (saved.percent, saved.answer or None, saved.checked_at, saved.is_followed)
    return PlanSummary(saved.pk, url, saved.owner, saved.created_at, saved.question, state, *facts)


def detail_of(saved: SavedPlan, url: str) -> PlanDetail:
    found = saved.found
    return PlanDetail(
        **msgspec.structs.asdict(summary_of(saved, url)),
        plan=found.plan if found else None,
        review=saved.review,
        recipe=found.recipe if found else None,
        nodes=found.nodes if found else [],
        script=_script(saved, found.recipe.steps) if found and saved.state != SavedPlan.State.BROKEN else None,
        abandon_script=_script(saved, found.recipe.abandon) if found else None,
        job_error=error_of(PLAN, saved.pk) or None,
    )


def _script(saved: SavedPlan, steps: list[RecipeStep]) -> str | None:
    return script(steps, f"Plan {saved.pk} for cluster {saved.cluster.name}. It uses kubectl's current context.")
