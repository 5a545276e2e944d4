"""The search for steps after which the pod fits: one at a time, and failing that several together."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from koordweb.engine.remedies import gangs, requests
from koordweb.engine.remedies.fixes import FIXES, LIFTABLE, LOWER_REQUESTS, Fix
from koordweb.engine.remedies.nearness import likely_nodes, refused_by, refused_only_by
from koordweb.engine.remedies.patches import key_of
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.trial import Trial

_NODES_FOR_EACH_FIX = 4
_NODES_TO_COMBINE_FOR = 6
_TRIALS_FOR_EACH_NODE = 24
_MOST_STEPS = 6


def solutions(start: Trial) -> Iterator[Trial]:
    """Trials that the engine has found to fit."""
    found = []
    for trial in _single_steps(start):
        found.append(trial.steps[0])
        yield trial
    if all(step.is_severe for step in found):
        combined = _combination(replace(start, is_gentle=True)) or (None if found else _combination(start))
        yield from [combined] if combined else []


def _single_steps(start: Trial) -> Iterator[Trial]:
    lone = chain(requests.lower_each(start), gangs.lower_minimum(start, None) if start.round else ())
    yield from (trial for step in lone if step.changes and (trial := start.then(step)).opens)
    for fix in (fix for fix in FIXES if fix is not LOWER_REQUESTS):
        trials = (start.then(step) for step in _distinct_steps(start, fix))
        yield from islice((trial for trial in trials if trial.opens), 1)


def _distinct_steps(start: Trial, fix: Fix) -> Iterator[Step]:
    cycle, seen = start.cycle, list[Step]()
    nodes = refused_by(cycle, fix.codes)
    early = {by.outcome.code for by in cycle.rejections} | {by.outcome.code for by in cycle.narrowings}
    # Lifting what comes before Filter may change every later answer, so those rule out no node.
    if early.isdisjoint(fix.codes):
        nodes &= refused_only_by(cycle, fix.codes)
    if nodes and fix.among:
        nodes &= fix.among(start)
    for position in likely_nodes(cycle, nodes)[:_NODES_FOR_EACH_FIX] if nodes else ():
        for step in fix.steps(start, position):
            if not any(step.changes == other.changes for other in seen):
                seen.append(step)
                yield step


def _combination(start: Trial) -> Trial | None:
    """For the nearest node that can be opened."""
    for position in _openable(start)[:_NODES_TO_COMBINE_FOR]:
        for trial in islice(_extensions(start, position), _TRIALS_FOR_EACH_NODE):
            if trial.opens:
                return _without_idle_steps(start, trial)
    return None


def _openable(trial: Trial) -> list[int]:
    return likely_nodes(trial.cycle, refused_only_by(trial.cycle, LIFTABLE))


def _extensions(trial: Trial, position: int) -> Iterator[Trial]:
    """Depth first. The pod's size is dealt with last, since every other step may change what fits."""
    codes = [obstacle.code for obstacle in trial.obstacles(position)]
    if not codes or not LIFTABLE.issuperset(codes) or len(trial.steps) >= _MOST_STEPS:
        return
    first = [code for code in codes if code not in requests.CODES][:1] or codes
    for fix in (fix for fix in FIXES if any(code in fix.codes for code in first)):
        for step in fix.steps(trial, position):
            yield (after := trial.then(step))
            if not after.opens:
                # The next member or replica may need another node.
                target = _openable(after)[:1] if after.unplaced < trial.unplaced else [position]
                yield from (further for at in target for further in _extensions(after, at))


def _without_idle_steps(start: Trial, solved: Trial) -> Trial:
    for step in reversed(solved.steps[:-1]):
        at = solved.steps.index(step)
        if not any(_builds_on(later, step) for later in solved.steps[at + 1 :]):
            shorter = start
            for kept in (*solved.steps[:at], *solved.steps[at + 1 :]):
                shorter = shorter.then(kept)
            solved = shorter if shorter.opens else solved
    return solved


def _builds_on(later: Step, earlier: Step) -> bool:
    """A patch that was written after another, to the same part of an object, makes no sense without it."""

    def places(step: Step) -> set[tuple[object, ...]]:
        return {(key_of(c), *operation["path"].split("/")[:3]) for c in step.changes for operation in c.patch}

    return not places(later).isdisjoint(places(earlier))
