"""The job of one plan: first its search, then following it on the cluster."""

import logging
import threading
from datetime import timedelta
from time import monotonic
from typing import Any

import msgspec
from django.db import Error as DatabaseTrouble
from django.utils import timezone

from koordweb.analysis.results import Results
from koordweb.analysis.tasks import stand_aside
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.plans.plan import Plan, Review, StepStatus
from koordweb.engine.plans.planner import make_plan, review
from koordweb.engine.plans.progress_nodes import touched_nodes
from koordweb.engine.plans.recipe import recipe_for
from koordweb.jobs.leases import Lease, LeaseLost, stopping
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job
from koordweb.kube.messages import Message
from koordweb.plans.models import Found, SavedPlan
from koordweb.plans.sentences import encoded, words_and_data

logger = logging.getLogger(__name__)
State = SavedPlan.State

PLAN = "koordweb.plan"
SEARCH_SECONDS = 300
FOLLOWED_FOR = timedelta(days=1)
_PULSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS, _TURN_SECONDS = 0.5, 0.06
"""A search stands aside while a recalculation runs in its process. If that goes on, it has a turn after each pause."""
_LOOK_SECONDS = 3.0
_FOLLOWING_SHARE = 0.1
"""Of a worker's time, for all followed plans together."""

_turn = threading.Lock()
"""Searches share the interpreter, so two at once would only both be late."""


class _Interrupted(Exception):
    """The process is ending, or the plan was deleted."""


@job(PLAN, about=SavedPlan)
def advance(lease: Lease) -> None:
    if (saved := SavedPlan.objects.filter(pk=lease.subject, cluster__active=True).first()) is None:
        return
    results = Results(saved.cluster)
    if saved.is_unsearched and not results.gap("Node", "Pod") and _is_next(saved) and _turn.acquire(blocking=False):
        try:
            _search(saved, results, lease)
        finally:
            _turn.release()
    elif saved.is_unsearched:
        _again(saved, 1)
    elif saved.is_followed:
        _follow(saved, results, lease)


def _is_next(saved: SavedPlan) -> bool:
    """A cluster's plans are searched in the order of their asking, so that nobody who keeps asking can push in."""
    return not SavedPlan.objects.filter(cluster=saved.cluster, state=State.WAITING, pk__lt=saved.pk).exists()


def _again(saved: SavedPlan, seconds: float) -> None:
    request(PLAN, saved.pk, at=timezone.now() + timedelta(seconds=seconds))


def _note(saved: SavedPlan, lease: Lease, **fields: Any) -> bool:
    """False if the plan has been deleted, or cancelled before its turn."""
    with lease.writing():
        return bool(SavedPlan.objects.filter(pk=saved.pk).exclude(state=State.CANCELLED).update(**fields))


class _Pulse:
    """A search's contact with the world: it reports progress, keeps the lease, and learns when to stop."""

    def __init__(self, saved: SavedPlan, lease: Lease) -> None:
        self._saved, self._lease = saved, lease
        self._due, self._deadline = 0.0, monotonic() + SEARCH_SECONDS
        self._percent, self._stops, self._turn_ends = 0, False, 0.0

    def on_progress(self, done: int, total: int) -> None:
        self._percent = min(100, 100 * done // max(total, 1))
        self.out_of_time()

    def out_of_time(self) -> bool:
        if monotonic() >= self._due:
            if stopping.is_set() or not _note(self._saved, self._lease, state=State.SEARCHING, percent=self._percent):
                raise _Interrupted
            is_cancelled = SavedPlan.objects.filter(pk=self._saved.pk, stop_asked=True).exists()
            self._stops = is_cancelled or monotonic() > self._deadline
            self._due = monotonic() + _PULSE_SECONDS
        self.give_way()
        return self._stops

    def give_way(self) -> None:
        if not self._stops and monotonic() >= self._turn_ends and not stand_aside(_LONGEST_PAUSE_SECONDS):
            self._turn_ends = monotonic() + _TURN_SECONDS


def _search(saved: SavedPlan, results: Results, lease: Lease) -> None:
    pulse, as_of = _Pulse(saved, lease), results.as_of
    try:
        pulse.out_of_time()
        cluster = results.lasting_state(pulse.give_way)
        plan = make_plan(cluster.fork(), saved.question, saved.tried, pulse.out_of_time, pulse.on_progress)
        found = Found(plan, recipe_for(cluster, plan, saved.mark, saved.tried), touched_nodes(cluster, plan))
    except _Interrupted:
        _again(saved, 0)
    except BadQuestion as error:
        _note(saved, lease, state=State.FAILED, **_headline(error.message))
    except (LeaseLost, DatabaseTrouble):
        raise
    except Exception:
        # The same cluster would fail in the same way, so the job must not try again.
        logger.exception("%s: the search for %s failed", saved.cluster, saved)
        _note(saved, lease, state=State.FAILED, **_headline(Message("asking.failed")))
    else:
        proved = _all_holding(plan)
        _note(
            saved,
            lease,
            state=_state(proved) if plan.found else State.NO_PLAN,
            percent=100,
            **_headline(plan.headline),
            found_json=encoded(found),
            review_json=encoded(proved),
            checked_at=as_of,
            generation=results.analysis.generation if results.analysis else "",
            followed_until=None if results.dump else timezone.now() + FOLLOWED_FOR,
        )
        _again(saved, _LOOK_SECONDS)


def _headline(message: Message) -> dict[str, str]:
    words, data = words_and_data(message)
    return {"headline": words, "headline_json": data}


def _follow(saved: SavedPlan, results: Results, lease: Lease) -> None:
    started, analysis, as_of = monotonic(), results.analysis, results.as_of
    if analysis and saved.found and saved.review and not results.gap("Node", "Pod"):
        fields: dict[str, Any] = {"checked_at": as_of, "generation": analysis.generation}
        if analysis.generation != saved.generation:
            stand_aside(_LONGEST_PAUSE_SECONDS)
            started = monotonic()
            latest = _with_ticks(
                review(results.state(), saved.question, saved.found.plan, saved.tried)[0], saved.review
            )
            fields |= {"review_json": encoded(latest), "state": _state(latest)}
        _note(saved, lease, **fields)
    followed = SavedPlan.objects.filter(state__in=SavedPlan.OPEN, followed_until__gt=timezone.now()).count()
    _again(saved, max(_LOOK_SECONDS, followed * (monotonic() - started) / _FOLLOWING_SHARE))


def _all_holding(plan: Plan) -> Review:
    return Review(**{part: [StepStatus("holds")] * len(getattr(plan, part)) for part in Review.__struct_fields__})


def _with_ticks(latest: Review, earlier: Review) -> Review:
    """A step that has happened stays ticked off, although its pod may since have finished."""
    lists = zip(msgspec.structs.astuple(latest), msgspec.structs.astuple(earlier), strict=True)
    return Review(*([old if old.state == "done" else new for new, old in zip(*pair, strict=True)] for pair in lists))


def _state(latest: Review) -> State:
    return State.DONE if latest.is_done else State.HOLDS if latest.holds else State.BROKEN
