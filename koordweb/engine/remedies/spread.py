"""Relax a topology spread constraint."""

from collections.abc import Iterator
from functools import partial

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import drop, put
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import spec_of, spec_path
from koordweb.engine.remedies.trial import Trial
from koordweb.kube.changes import Operation
from koordweb.kube.messages import Message
from koordweb.kube.pods import SpreadConstraint

_FIELD, _HARD, _SOFT = "topologySpreadConstraints", "DoNotSchedule", "ScheduleAnyway"


def relax(trial: Trial, position: int | None) -> Iterator[Step]:
    """The least skew that admits the node, and failing that a mere preference."""
    hard = [c for c in trial.pod.spec.topology_spread_constraints if c.when_unsatisfiable == _HARD]
    skewed = [obstacle.evidence for obstacle in trial.obstacles(position, ["spread-skew"])]
    for constraint in hard if position is not None else ():
        key = constraint.topology_key
        drawback = Message("drawback.uneven", key=key)
        own = (found for found in skewed if any(fact.values.get("key") == key for fact in found.facts))
        excess = max((amount.short for found in own for amount in found.amounts), default=0)
        if excess:
            skew = constraint.max_skew + excess + trial.unplaced - 1
            text = Message("remedy.raise-skew", key=key, before=constraint.max_skew, after=skew)
            yield Step("relax-spread", text, trial.on_members(partial(_skewed, constraint, skew)), drawback=drawback)
        if excess or (position is not None and key not in trial.ledger(position).labels):
            text = Message("remedy.soften-spread", key=key)
            yield Step("relax-spread", text, trial.on_members(partial(_softened, constraint)), drawback=drawback)


def _skewed(constraint: SpreadConstraint, skew: int, member: Subject) -> list[Operation]:
    own = spec_of(member).topology_spread_constraints
    return [put(skew, *spec_path(member), _FIELD, own.index(constraint), "maxSkew")] if constraint in own else []


def _softened(constraint: SpreadConstraint, member: Subject) -> list[Operation]:
    """The API server refuses a preference that has minDomains, and two preferences over one key."""
    own = spec_of(member).topology_spread_constraints
    if constraint not in own:
        return []
    path: tuple[str | int, ...] = (*spec_path(member), _FIELD, own.index(constraint))
    if any((other.topology_key, other.when_unsatisfiable) == (constraint.topology_key, _SOFT) for other in own):
        return [drop(*path)]
    return [put(_SOFT, *path, "whenUnsatisfiable"), *([drop(*path, "minDomains")] if constraint.min_domains else [])]
