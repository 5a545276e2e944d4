"""LoadAwareScheduling: nodes whose usage, with the pod's estimate added, would pass a threshold.

The others score by how far they would be from full.
"""

from collections.abc import Iterator
from datetime import timedelta

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall
from koordweb.engine.framework.scores import MOST, NodeScore, ScoreOutcome
from koordweb.engine.ledger.load.estimates import estimate, round_half_up, score_estimate
from koordweb.engine.ledger.load.thresholds import Limits, NodeLoad
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.levels import Levels
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import classes
from koordweb.kube.messages import Message, Reference
from koordweb.kube.quantity import Amounts

_NEVER = -(2**80)


def judge(state: CycleState) -> Iterator[Outcome]:
    if _is_exempt(state):
        return
    yield from state.gaps("NodeMetric")
    cluster, profile, arguments = state.cluster, state.profile.name, state.profile.arguments.load
    is_prod = state.classes.priority_class == classes.PROD
    expired = _expired(state, is_prod)
    if not (arguments.enable_schedule_when_node_metrics_expired and state.release.estimates_load):
        yield Refusal(
            expired,
            "metric-expired",
            "node(s) nodeMetric expired",
            preemption_helps=True,
            evidence=lambda ledger: _age(state, ledger),
        )
    expected = estimate(state.pod, state.classes.priority_class, arguments, state.release)
    refused = 0
    for (resource, mode), nodes in sorted(cluster.groups(_gauged, profile, is_prod).items()):
        asked = expected.get(resource, 0)
        levels = cluster.levels(_headroom, profile, is_prod, resource)
        over = levels.below(asked) & nodes & ~expired
        yield from _overloaded(state, resource, asked, mode, over, levels).after(refused)
        refused |= over


def too_busy(state: CycleState, pods: int) -> NodeSet:
    """The nodes that so many like pods would take past a threshold."""
    if _is_exempt(state) or "LoadAwareScheduling" not in state.profile.filters:
        return 0
    priority_class, profile = state.classes.priority_class, state.profile
    expected, is_prod = (
        estimate(state.pod, priority_class, profile.arguments.load, state.release),
        priority_class == classes.PROD,
    )
    over = (
        state.cluster.levels(_headroom, profile.name, is_prod, r).below(pods * n) for r, n in expected.items() if n > 0
    )
    return union(over) & ~_expired(state, is_prod)


def _is_exempt(state: CycleState) -> bool:
    return any(owner.kind == "DaemonSet" for owner in state.pod.metadata.owner_references)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    yield from state.gaps("NodeMetric")
    profile, arguments, priority_class = state.profile.name, state.profile.arguments.load, state.classes.priority_class
    expected, expiry = score_estimate(state.pod, priority_class, arguments, state.release), _expiry_micros(state)
    weights = tuple(arguments.resource_weights.items())
    settings = profile, priority_class == classes.PROD, weights, arguments.dominant_resource_weight

    def room(ledger: Ledger) -> int:
        load = ledger.load.get(profile)
        return _room(ledger, *settings, expected) if load and _micros(load) > expiry else 0

    yield NodeScore(room, ceiling=(_room, *settings, None))


def _room(
    ledger: Ledger,
    profile: str,
    is_prod: bool,
    weights: tuple[tuple[str, int], ...],
    dominant: int,
    expected: Amounts | None,
) -> int:
    """The weighted mean of the shares left unused. The smallest counts once more, at the `dominant` weight."""
    load = ledger.load.get(profile)
    if load is None or (scored := load.scored) is None:
        return 0
    usage, added = scored.prod if is_prod and scored.prod else scored.ordinary, expected or {}
    total, divisor, smallest = 0, dominant, MOST
    for resource, weight in weights:
        left = scored.totals[resource] - usage[resource] - added.get(resource, 0)
        share = MOST * left // scored.totals[resource] if 0 < left <= scored.totals[resource] else 0
        total, divisor, smallest = total + share * weight, divisor + weight, min(smallest, share)
    return (total + smallest * dominant) // divisor if divisor > 0 else 0


def _expired(state: CycleState, is_prod: bool) -> NodeSet:
    if not state.profile.arguments.load.filter_expired_node_metrics:
        return 0
    return state.cluster.levels(_reported_micros, state.profile.name, is_prod).below(_expiry_micros(state) + 1)


def _expiry_micros(state: CycleState) -> int:
    """The latest time of a report that has expired."""
    seconds = state.profile.arguments.load.node_metric_expiration_seconds
    return round(state.cluster.now.timestamp() * 1e6) - seconds * 10**6 if seconds > 0 else _NEVER


def _age(state: CycleState, ledger: Ledger) -> Evidence:
    reported_at = ledger.load[state.profile.name].reported_at
    fact = Message("plugins.never-reported")
    if reported_at is not None:
        age = timedelta(seconds=state.cluster.now.timestamp() - reported_at)
        limit = state.profile.arguments.load.node_metric_expiration_seconds
        fact = Message("plugins.metric-age", age=age, seconds=limit)
    return Evidence(objects=[Reference("NodeMetric", ledger.name)], facts=[fact])


def _overloaded(state: CycleState, resource: str, asked: int, mode: str, nodes: NodeSet, levels: Levels) -> Refusal:
    def evidence(ledger: Ledger) -> Evidence:
        limits = _limits(ledger, state.profile.name, state.classes.priority_class == classes.PROD)
        assert limits is not None, "only a node with limits is refused"
        gauge, metric = limits.gauges[resource], Reference("NodeMetric", ledger.name)
        percent = round_half_up((gauge.load + asked) / gauge.total * 100)
        fact = Message(
            f"plugins.usage-{mode}", resource=resource, percent=percent, threshold=gauge.threshold, origin=limits.origin
        )
        return Evidence([Shortfall.of(resource, asked, gauge.ceiling, gauge.load, metric)], facts=[fact])

    reason = f"node(s) {resource} {'aggregated ' if mode == 'aggregated' else ''}usage exceed threshold"
    return Refusal(
        nodes,
        "load-over-threshold",
        reason,
        preemption_helps=True,
        evidence=evidence,
        levels=levels,
        asked=asked,
        resource=resource,
    )


def _limits(ledger: Ledger, profile: str, is_prod: bool) -> Limits | None:
    load = ledger.load.get(profile)
    return load.limits(is_prod) if load else None


@reading("load")
def _gauged(ledger: Ledger, profile: str, is_prod: bool) -> list[tuple[str, str]]:
    limits = _limits(ledger, profile, is_prod)
    return [(resource, limits.mode) for resource in limits.gauges] if limits else []


@reading("load")
def _headroom(ledger: Ledger, profile: str, is_prod: bool, resource: str) -> int | None:
    limits = _limits(ledger, profile, is_prod)
    gauge = limits.gauges.get(resource) if limits else None
    return gauge.ceiling - gauge.load if gauge else None


def _reported_micros(ledger: Ledger, profile: str, is_prod: bool) -> int | None:
    return None if _limits(ledger, profile, is_prod) is None else _micros(ledger.load[profile])


def _micros(load: NodeLoad) -> int:
    return _NEVER if load.reported_at is None else round(load.reported_at * 1e6)
