"""Whether evicting pods of lower priority would make room, and which node the scheduler would choose for that."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import msgspec

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.scheduling.victims import (
    JOB,
    Candidate,
    VictimRule,
    candidates,
    victim_rule,
    worth_trying,
    yields_to_jobs,
)
from koordweb.engine.state.budgets import Disruptions
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.kube.messages import Message, Reference

_PRIORITY_GATES = ("PriorityTransformer", "PreemptionPolicyTransformer")
_LEAST_SAMPLE = 100
"""DefaultPreemption stops at so many candidates, or at a tenth of the nodes if that is more."""


class Limit(NamedTuple):
    """How far a search goes."""

    nodes: int
    trials: int
    """Runs of Filter, one for each pod that is put back."""


_SHOWN, _COMPARED = Limit(20, 150), Limit(5000, 1500)


class Eviction(msgspec.Struct):
    node: str
    victims: list[Reference]
    """Those that the scheduler would evict if it chose this node."""
    broken_budgets: list[Reference] = []
    """The PodDisruptionBudgets that have fewer disruptions left than this takes."""


class Preemption(msgspec.Struct):
    helps: bool | None
    """Null where that hangs on something unchecked."""
    detail: Message
    plugin: str | None = None
    nodes: list[Eviction] = []
    """For a pod, any one of these makes room, and the scheduler prefers the first. A gang needs them all."""
    more_nodes: bool = False
    chosen: str | None = None
    """The node on which the scheduler would evict for a pod. Null where the objects do not decide that."""
    notes: list[Message] = []


class Ranking(NamedTuple):
    found: list[Candidate]
    """The scheduler's choice first."""
    is_whole: bool = True
    doubt: Message | None = None
    """Why it might choose another."""


class Cost(NamedTuple):
    """Coscheduling's price of a node. It counts each job's first pod, and no object shows which came first."""

    likely: int
    least: int
    most: int


def may_preempt(cycle: Cycle) -> bool:
    rejection = cycle.rejection.outcome if cycle.rejection else None
    tried = rejection is None or (rejection.stage not in (Stage.PRE_ENQUEUE, Stage.PERMIT) and not rejection.is_error)
    return tried and cycle.state.pod.spec.preemption_policy != "Never"


def unmodelled(state: CycleState) -> Preemption | None:
    gate = next((gate for gate in _PRIORITY_GATES if gate in state.profile.gates), None)
    return Preemption(None, Message("preemption.gate", gate=gate)) if gate else None


def preemption(cycle: Cycle) -> Preemption | None:
    """For a blocked pod. None where it may not preempt."""
    if not may_preempt(cycle):
        return None
    if unknown := unmodelled(cycle.state):
        return unknown
    if cycle.passed_filter:
        return Preemption(False, Message("preemption.too-late"))
    rankings = _rankings(cycle, _COMPARED, _SHOWN)
    if (first := next(rankings, None)) is None:
        return Preemption(False, Message("preemption.no-room"))
    plugin = first.found[0].plugin
    if cycle.rejection and plugin != "ElasticQuota":
        return Preemption(False, Message("preemption.no-quota"), plugin)
    ranked = [first, *(rankings if not cycle.rejection and len(first.found) < _SHOWN.nodes else ())]
    found = [candidate for ranking in ranked for candidate in ranking.found]
    sure = [candidate for candidate in found if candidate.is_sure]
    nodes = [_eviction(candidate, Disruptions()) for candidate in (sure or found)[: _SHOWN.nodes]]
    count, node = len(nodes[0].victims), Reference("Node", nodes[0].node)
    detail = Message("preemption.helps" if sure else "preemption.may-help", count=count, node=node)
    result = _with_budgets(Preemption(True if sure else None, detail, plugin, nodes), nodes[:1], cycle.state)
    result.more_nodes = len(found) > len(nodes) or not ranked[-1].is_whole
    if first.doubt:
        result.notes.append(first.doubt)
    elif first.found[0].is_sure and (plugin == "Coscheduling" or not result.notes):
        result.chosen = nodes[0].node
    return result


def for_gang(evicted: list[Candidate], is_sure: bool, state: CycleState) -> Preemption:
    """For a gang that starts once all these nodes' victims are gone."""
    disruptions, by_node = Disruptions(), dict[str, Eviction]()
    for own in (_eviction(candidate, disruptions) for candidate in evicted if candidate.victims):
        known = by_node.setdefault(own.node, Eviction(own.node, []))
        known.victims += own.victims
        known.broken_budgets = list(dict.fromkeys(known.broken_budgets + own.broken_budgets))
    nodes = list(by_node.values())
    detail = Message("preemption.gang-helps", count=sum(len(eviction.victims) for eviction in nodes))
    plugin = evicted[0].plugin if evicted else None
    return _with_budgets(Preemption(True if is_sure else None, detail, plugin, nodes), nodes, state)


def best_candidate(cycle: Cycle) -> Candidate | None:
    """For one of a gang's many members, so it compares fewer nodes."""
    return next((ranking.found[0] for ranking in _rankings(cycle, _SHOWN, Limit(1, 0))), None)


def costs(state: CycleState, nodes: NodeSet) -> dict[Cost, NodeSet]:
    """Coscheduling's: a priority costs its rank among those of all possible victims on these nodes."""
    groups = state.cluster.groups(_job_priorities, state.pod.spec.priority or 0)
    by_jobs = {jobs: own & nodes for jobs, own in groups.items() if own & nodes}
    rank = {priority: at for at, priority in enumerate(sorted({p for jobs in by_jobs for job in jobs for p in job}))}
    result: dict[Cost, NodeSet] = defaultdict(int)
    for jobs, own in by_jobs.items():
        result[Cost(*(sum(rank[pick(job)] for job in jobs) for pick in (lambda job: job[0], min, max)))] |= own
    return result


def _job_priorities(ledger: Ledger, priority: int) -> list[tuple[tuple[int, ...], ...]]:
    """For each job among the possible victims, its first pod's priority and then all that it has."""
    jobs: dict[str, list[int]] = defaultdict(list)
    for pod in ledger.pods:
        if pod.priority < priority and not pod.is_reserve_pod and yields_to_jobs(pod):
            jobs[pod.labels.get(JOB, "")].append(pod.priority)
    return [tuple(sorted((job[0], *sorted(set(job))) for job in jobs.values()))] if jobs else []


def _rankings(cycle: Cycle, compared: Limit, shown: Limit) -> Iterator[Ranking]:
    """Of each plugin that finds room, on the nodes where those before it find none. The first one acts."""
    nodes = worth_trying(cycle)
    for plugin in cycle.state.profile.post_filters:
        if nodes and (may_evict := victim_rule(cycle.state, plugin)):
            if plugin == "Coscheduling":
                ranking = _by_cost(cycle, nodes, shown)
            else:
                ranking = _by_harm(cycle, plugin, may_evict, nodes, compared)
            if ranking.found:
                yield ranking
                compared = shown
            nodes &= ~node_set(candidate.position for candidate in ranking.found) if ranking.is_whole else 0


def _by_cost(cycle: Cycle, nodes: NodeSet, limit: Limit) -> Ranking:
    cluster, priced = cycle.state.cluster, costs(cycle.state, _resolvable(cycle))

    def among(*parts: NodeSet) -> Iterator[Candidate]:
        positions = (position for part in parts for position in cluster.in_order(part & nodes))
        return candidates(cycle, "Coscheduling", yields_to_jobs, positions)

    tiers: dict[int, NodeSet] = defaultdict(int)
    for cost, own in sorted(priced.items()):
        tiers[cost.likely] |= own
    found, is_whole = _taken(among(*tiers.values()), limit)
    if not found:
        return Ranking([])
    best = found[0]
    most = next(cost.most for cost, own in priced.items() if own >> best.position & 1)
    cheaper = union(own for cost, own in priced.items() if cost.least < most)
    level = cluster.in_order(union(own for cost, own in priced.items() if cost.least == most))
    rivals = cheaper | node_set(position for position in level if cluster.name_at(position) < best.node)
    is_open = any(among(rivals & ~(1 << best.position)))
    return Ranking(found, is_whole, Message("preemption.choice-by-arrival") if is_open else None)


def _by_harm(cycle: Cycle, plugin: str, may_evict: VictimRule, nodes: NodeSet, limit: Limit) -> Ranking:
    sample = max(_LEAST_SAMPLE, _resolvable(cycle).bit_count() // 10) if plugin == "DefaultPreemption" else inf
    limit = limit._replace(nodes=int(min(limit.nodes, sample)))
    found, is_whole = _taken(candidates(cycle, plugin, may_evict, cycle.state.cluster.in_order(nodes)), limit)
    found.sort(key=lambda candidate: candidate.harm)
    doubt = None
    if not is_whole and len(found) == sample:
        doubt = Message("preemption.choice-sampled")
    elif not is_whole:
        doubt = Message("preemption.choice-limited", count=len(found))
    elif len(tied := [Reference("Node", own.node) for own in found if own.harm == found[0].harm]) > 1:
        doubt = Message("preemption.choice-tied", nodes=tied)
    return Ranking(found, is_whole, doubt)


def _taken(found: Iterator[Candidate], limit: Limit) -> tuple[list[Candidate], bool]:
    """As many as the limit allows, and whether those are all."""
    taken, trials = list[Candidate](), 0
    for candidate in found:
        if len(taken) >= limit.nodes or trials > limit.trials:
            return taken, False
        taken.append(candidate)
        trials += 0 if candidate.shortfalls else len(candidate.possible_victims)
    return taken, True


def _resolvable(cycle: Cycle) -> NodeSet:
    """The nodes on which the scheduler thinks that preemption might help."""
    if cycle.rejection:
        return cycle.state.cluster.everyone
    return cycle.candidates & ~union(nodes for by, nodes in cycle.first_failures if not by.outcome.preemption_helps)


def _eviction(candidate: Candidate, disruptions: Disruptions) -> Eviction:
    broken = disruptions.broken_by(candidate.state.cluster, candidate.victims)
    return Eviction(candidate.node, [pod.reference for pod in candidate.victims], broken)


def _with_budgets(result: Preemption, carried_out: list[Eviction], state: CycleState) -> Preemption:
    """No plugin lets a budget forbid an eviction, so one that would be broken belongs in the answer itself."""
    if broken := list(dict.fromkeys(budget for eviction in carried_out for budget in eviction.broken_budgets)):
        code = "preemption.budget-ignored" if result.plugin == "Coscheduling" else "preemption.budget-broken"
        result.detail = Message("common.paragraph", parts=[result.detail, Message(code, budgets=broken)])
    result.notes = [Message("preemption.budgets-unread", why=gap.text) for gap in state.gaps("PodDisruptionBudget")]
    return result
