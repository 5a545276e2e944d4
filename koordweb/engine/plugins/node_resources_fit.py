"""NodeResourcesFit: requests against what a node has left, and a score for how empty or full the pod would leave it."""

from collections.abc import Iterator

from koordweb.engine.config.releases import Upstream
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.matching import strained
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall
from koordweb.engine.framework.scores import NodeScore, ScoreOutcome, allocation_score
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.kube import keys
from koordweb.kube.arguments import ScoringStrategy
from koordweb.kube.quantity import Amounts, add_into, total
from koordweb.kube.requests import WHEN_UNSTATED, unstated_requests

_FIRST = (keys.PODS, keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_LEAST = ScoringStrategy()
_Weights = tuple[tuple[str, int], ...]
_NO_SIDECARS = "Pod has a restartable init container and the SidecarContainers feature is disabled"


def judge(state: CycleState) -> Iterator[Outcome]:
    if not state.upstream.accepts_sidecars and any(c.is_sidecar for c in state.pod.spec.init_containers):
        yield Refusal(state.cluster.everyone, "sidecars-unsupported", _NO_SIDECARS)
        return
    for resource, asked in _compared(state):
        yield from _shortage(state, resource, asked)


def too_full(state: CycleState, pods: int) -> NodeSet:
    """The nodes that lack room for so many like pods, which match no Reservation."""
    levels, stock = state.cluster.levels, _stock(state)
    return union(levels(_free, resource, stock).below(pods * asked) for resource, asked in _compared(state))


def _compared(state: CycleState) -> list[tuple[str, int]]:
    asked, ignores = state.requests | {keys.PODS: 1}, state.profile.arguments.fit.ignores
    return [(r, asked[r]) for r in dict.fromkeys((*_FIRST, *sorted(asked))) if asked.get(r, 0) > 0 and not ignores(r)]


def _shortage(state: CycleState, resource: str, asked: int) -> Iterator[Refusal]:
    cluster, matching, stock = state.cluster, state.matching, _stock(state)

    def shortfall(ledger: Ledger) -> Shortfall:
        allocatable, requested = books_for(state, ledger)
        return Shortfall.of(resource, asked, allocatable.get(resource, 0), requested.get(resource, 0))

    levels = cluster.levels(_free, resource, stock)
    short = levels.below(asked)
    if matching.corrected:
        doubtful = matching.corrected & state.scope & (short | strained(cluster) | node_set(matching.adoptable))
        short &= ~matching.corrected
        short |= node_set(at for at, ledger in cluster.each(doubtful) if shortfall(ledger).short > 0)
    if not short:
        return
    hopeless = 0
    if state.upstream.oversized_request_is_unresolvable and resource != keys.PODS:
        hopeless = short & cluster.levels(_allocatable, resource, stock).below(asked)
    code, reason = ("too-many-pods", "Too many pods") if resource == keys.PODS else ("insufficient-resource", "")
    for nodes, helps in ((short & ~hopeless, True), (hopeless, False)):
        yield Refusal(
            nodes,
            code,
            reason or f"Insufficient {resource}",
            preemption_helps=helps,
            levels=levels,
            asked=asked,
            resource=resource,
            evidence=lambda ledger: Evidence(amounts=[shortfall(ledger)]),
        )


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    strategy, asked = state.profile.arguments.fit.scoring_strategy, scored_requests(state)
    weights = tuple(scored_resources(state, strategy).items())
    yield NodeScore(
        lambda ledger: _allocation(strategy, weights, *scored_books(state, ledger), asked),
        ceiling=(_with_nothing_asked, weights, _stock(state)) if strategy.type == _LEAST.type else (),
    )


def scored_resources(state: CycleState, strategy: ScoringStrategy) -> dict[str, int]:
    """Their weights. An extended resource counts only for a pod that requests it."""
    weights = strategy.weights(keys.CPU, keys.MEMORY).items()
    return {r: weight for r, weight in weights if r != keys.PODS and (r in _FIRST or state.requests.get(r))}


def scored_requests(state: CycleState) -> Amounts:
    return total((state.requests, unstated_requests(state.pod) or {}))


def books_for(state: CycleState, ledger: Ledger) -> tuple[Amounts, Amounts]:
    """Allocatable and requested, as this pod sees them."""
    if state.matching.corrected:
        position = state.cluster.positions[ledger.name]
        return ledger.allocatable, state.matching.requested(position, ledger, state.release)
    return _books(ledger, _stock(state))


def scored_books(state: CycleState, ledger: Ledger) -> tuple[Amounts, Amounts]:
    """With what a score counts for requests that are left unstated."""
    allocatable, requested = books_for(state, ledger)
    if not ledger.reservations:
        return allocatable, _with_unstated(requested, ledger.pods)
    hidden = state.hidden.get(state.cluster.positions[ledger.name], set())
    requested = _with_unstated(requested, [pod for pod in ledger.pods if pod.reservation_uid not in hidden])
    if state.profile.is_koordinator and state.release.hides_reservation_overflow:
        # What a Reservation has given is taken off as if it were a container's request, unstated parts and all.
        for used in (r for r in ledger.reservations if r.assigned and not r.unmatchable and r.uid not in hidden):
            add_into(requested, {r: n for r, n in WHEN_UNSTATED.items() if not used.allocated.get(r)}, -1)
    return allocatable, requested


def _with_unstated(requested: Amounts, pods: list[PodInfo]) -> Amounts:
    cpu, memory = requested.get(keys.CPU, 0), requested.get(keys.MEMORY, 0)
    for pod in pods:
        if unstated := pod.unstated:
            cpu, memory = cpu + unstated.get(keys.CPU, 0), memory + unstated.get(keys.MEMORY, 0)
    return requested | {keys.CPU: cpu, keys.MEMORY: memory}


def _allocation(
    strategy: ScoringStrategy, weights: _Weights, allocatable: Amounts, requested: Amounts, asked: Amounts
) -> int:
    terms = [(weight, allocatable.get(r, 0), requested.get(r, 0) + asked.get(r, 0)) for r, weight in weights]
    return allocation_score(strategy, terms)


def _with_nothing_asked(ledger: Ledger, weights: _Weights, stock: Upstream | None) -> int:
    allocatable, requested = _books(ledger, stock)
    counted = [pod for pod in ledger.pods if not pod.is_reserve_pod]
    most_taken_off = {resource: -amount * len(ledger.reservations) for resource, amount in WHEN_UNSTATED.items()}
    return _allocation(_LEAST, weights, allocatable, _with_unstated(requested, counted), most_taken_off)


def _stock(state: CycleState) -> Upstream | None:
    return None if state.profile.is_koordinator else state.upstream


def short_of(cluster: ClusterState, resource: str, asked: int) -> NodeSet:
    """As koord-scheduler sees them for a pod that owns no Reservation."""
    return cluster.levels(_free, resource, None).below(asked)


def short_after_evictions(state: CycleState, nodes: NodeSet, resource: str) -> NodeSet:
    """Those of the nodes that would still lack the resource with every pod of lower priority gone."""
    stock, priority = _stock(state), state.pod.spec.priority or 0
    levels = state.cluster.levels(_free_after_evictions, resource, stock, priority)
    return nodes & levels.below(state.requests[resource]) & ~state.matching.corrected


def _free_after_evictions(ledger: Ledger, resource: str, stock: Upstream | None, priority: int) -> int | None:
    if ledger.has_variants:
        return None
    freed = [pod.requests.get(resource, 0) for pod in ledger.pods if pod.priority < priority]
    return _free(ledger, resource, stock) + sum(amount for amount in freed if amount > 0)


def _books(ledger: Ledger, stock: Upstream | None) -> tuple[Amounts, Amounts]:
    """Allocatable and requested. `stock` is kube-scheduler, which sees no node reservation and no Reservations."""
    if stock is None:
        return ledger.allocatable, ledger.requested
    if not ledger.has_variants:
        return ledger.published, ledger.pod_requests
    formula = {"pod_level": stock.counts_pod_level_resources, "resized": stock.counts_resized_requests}
    requested = total(pod.stock_requests(**formula) for pod in ledger.pods if not pod.is_reserve_pod)
    return ledger.published, requested | {keys.PODS: ledger.pod_requests[keys.PODS]}


@reading("allocatable", "requested", "published", "pod_requests", "has_variants", "pods")
def _free(ledger: Ledger, resource: str, stock: Upstream | None) -> int:
    allocatable, requested = _books(ledger, stock)
    return allocatable.get(resource, 0) - requested.get(resource, 0)


@reading("published", "allocatable")
def _allocatable(ledger: Ledger, resource: str, stock: Upstream | None) -> int:
    return (ledger.published if stock else ledger.allocatable).get(resource, 0)
