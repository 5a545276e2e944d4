"""The node table of an explanation: nearest miss first."""

import heapq
from collections.abc import Iterator
from itertools import islice

from koordweb.engine.explain import scheduler_message
from koordweb.engine.explain.alike import count_alike
from koordweb.engine.explain.causes import intended_nodes, offered_on
from koordweb.engine.explain.explanations import Blocker, NodeVerdict
from koordweb.engine.framework.outcomes import Evidence, Refusal, Rejection, Stage
from koordweb.engine.plugins.device_share import devices_on
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS
from koordweb.engine.scheduling.cycle import By, Cycle, once
from koordweb.engine.scheduling.scoring import Ranking
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.kube import keys
from koordweb.kube.messages import verbatim

_MOST_COMPARED = 32
_SAMPLED = 4
_DEVICE_RESOURCES = (
    *WHOLE_CARDS,
    keys.GPU,
    keys.GPU_CORE,
    keys.GPU_MEMORY,
    keys.GPU_MEMORY_RATIO,
    keys.GPU_SHARED,
    keys.RDMA,
    keys.FPGA,
)
_ROOM = ("insufficient-resource", "insufficient-devices")
_SAME_LACK = {
    "insufficient-devices": "devices",
    "no-such-device": "devices",
    "not-enough-cpus": keys.CPU,
    "insufficient-amplified-cpu": keys.CPU,
}


def nearest_nodes(cycle: Cycle, limit: int, ranking: Ranking | None = None) -> list[NodeVerdict]:
    """The nodes that the pod is meant for come first. Then fewest blockers, then the smallest share that is missing.

    Those that fit are in the order of their scores.
    """
    chosen: list[int] = []
    tiers, intended = list(_tiers(cycle)), intended_nodes(cycle)
    for tier in (tier & part for part in (intended, ~intended) for tier in tiers):
        if (wanted := limit - len(chosen)) <= 0:
            break
        if any(by.outcome.nodes & tier for by in cycle.refusals):
            distances = _distances(cycle, tier)
            chosen += heapq.nsmallest(wanted, distances, key=distances.__getitem__)
        else:
            chosen += islice(
                (ranking if ranking and tier & cycle.passed else cycle.state.cluster).in_order(tier), wanted
            )
    rows = [_verdict(cycle, position) for position in chosen]
    for position, row, alike in zip(chosen, rows, count_alike(cycle, chosen), strict=True):
        row.alike = alike
        row.scores = ranking.scores_on(position) if ranking and ranking.feasible >> position & 1 else None
    return rows


@once
def near_miss(cycle: Cycle) -> tuple[NodeVerdict, bool]:
    """An intended node with the fewest blockers, and whether it is surely their nearest. Many are only sampled."""
    among = intended_nodes(cycle)
    tier = next(tier & among for tier in _tiers(cycle) if tier & among)
    are_few = tier.bit_count() <= _MOST_COMPARED
    sample = list(islice(cycle.state.cluster.in_order(tier), _MOST_COMPARED if are_few else _SAMPLED))
    for refusal in () if are_few else (by.outcome for by in cycle.refusals):
        if refusal.levels and (roomiest := refusal.levels.roomiest(refusal.nodes & tier)):
            sample.append(cycle.state.cluster.first(roomiest))
    distances = _distances(cycle, node_set(sample))
    return _verdict(cycle, min(sample, key=distances.__getitem__)), are_few


def rejection_blocker(by: By[Rejection]) -> Blocker:
    return _blocker(by.plugin, by.outcome, by.outcome.evidence)


def lack_of(code: str, resource: str) -> str:
    """What a node lacks, where several plugins, or several names of one resource, can report the same shortage."""
    if code == "insufficient-resource":
        return "devices" if resource in _DEVICE_RESOURCES else resource
    return _SAME_LACK.get(code, "")


@once
def _distinct(cycle: Cycle) -> list[tuple[Refusal, NodeSet]]:
    """Each refusal, with the nodes on which no earlier one has reported the same thing."""
    said: dict[str | tuple[str, str], NodeSet] = {}
    found = []
    for refusal in (by.outcome for by in cycle.refusals):
        key = lack_of(refusal.code, refusal.resource) or (refusal.code, refusal.summary or refusal.reason)
        if nodes := refusal.nodes & ~said.get(key, 0):
            said[key] = said.get(key, 0) | nodes
            found.append((refusal, nodes))
    return found


def _too_small(cycle: Cycle) -> NodeSet:
    """The nodes that could not hold the pod even if they were empty."""
    cluster, is_koordinator = cycle.state.cluster, cycle.state.profile.is_koordinator
    short = (by.outcome for by in cycle.refusals if by.outcome.code == "insufficient-resource")
    return union(s.nodes & cluster.levels(offered_on, s.resource, is_koordinator).below(s.asked) for s in short)


def _tiers(cycle: Cycle) -> Iterator[NodeSet]:
    """Nodes that fit, that may fit, and then those with one blocker, two, and so on. Being too small is one more.

    Too little room is one blocker, in however many resources, so that a little of three is nearer than all of one.
    """
    everyone, refusals = cycle.state.cluster.everyone, _distinct(cycle)
    short = union(nodes for refusal, nodes in refusals if refusal.code in _ROOM)
    tiers = [everyone]
    for nodes in (short, *(nodes for refusal, nodes in refusals if refusal.code not in _ROOM), _too_small(cycle)):
        tiers = [(same & ~nodes) | (fewer & nodes) for same, fewer in zip([*tiers, 0], [0, *tiers], strict=True)]
        while len(tiers) > 1 and not tiers[-1]:
            tiers.pop()
    reached = everyone
    for narrowing in cycle.narrowings:
        reached &= narrowing.outcome.nodes
    tiers[:1] = [tiers[0] & ~cycle.doubted, tiers[0] & cycle.doubted]
    yield from (tier & reached for tier in tiers)
    yield from (tier & ~reached for tier in tiers)


def _refusals(cycle: Cycle, position: int) -> Iterator[tuple[By[Refusal], Evidence]]:
    ledger = cycle.state.cluster.by_position[position]
    for by in cycle.refusals:
        if by.outcome.nodes >> position & 1:
            yield by, by.outcome.evidence_on(ledger)


def _distances(cycle: Cycle, among: NodeSet) -> dict[int, float]:
    """By position, the shares of the request that are missing. A blocker without amounts counts as all of it."""
    state, distances = cycle.state, dict.fromkeys(cycle.state.cluster.in_order(among), 0.0)
    for refusal, refused in _distinct(cycle):
        if not (nodes := refused & among):
            continue
        if refusal.levels:
            for position, level in refusal.levels.amounts(nodes & ~state.matching.corrected):
                distances[position] += (refusal.asked - level) / max(refusal.asked, 1)
            nodes &= state.matching.corrected
        has_amounts = refusal.has_amounts
        for position, ledger in state.cluster.each(nodes):
            amounts = refusal.evidence_on(ledger).amounts if has_amounts else ()
            distances[position] += min(a.short / max(a.asked, 1) for a in amounts) if amounts else 1
    return distances


def _blocker(plugin: str, outcome: Refusal | Rejection, evidence: Evidence) -> Blocker:
    reason = verbatim(outcome.reason)
    return Blocker(plugin, outcome.stage, outcome.code, reason, evidence.amounts, evidence.objects, evidence.facts)


def _verdict(cycle: Cycle, position: int) -> NodeVerdict:
    narrowed = [
        Blocker(by.plugin, Stage.PRE_FILTER, by.outcome.code, by.outcome.description)
        for by in cycle.narrowings
        if not by.outcome.nodes >> position & 1
    ]
    blockers = narrowed + [_blocker(by.plugin, by.outcome, evidence) for by, evidence in _refusals(cycle, position)]
    unchecked = [doubt.text for doubt in cycle.unchecked if doubt.nodes >> position & 1]
    name = cycle.state.cluster.name_at(position)
    if cycle.rejection:
        rejection = cycle.rejection.outcome
        return NodeVerdict(
            name, False, cycle.rejection.plugin, rejection.stage, [rejection.reason], blockers, unchecked
        )
    if narrowed:
        reasons = [scheduler_message.narrowed_reason(cycle)]
        return NodeVerdict(name, False, narrowed[0].plugin, Stage.PRE_FILTER, reasons, blockers, unchecked)
    if first := [by for by, nodes in cycle.first_failures if nodes >> position & 1]:
        reasons = [by.outcome.reason for by in first]
        return NodeVerdict(name, False, first[0].plugin, first[0].outcome.stage, reasons, blockers, unchecked)
    devices = devices_on(cycle.state, position)
    return NodeVerdict(name, None if unchecked else True, None, None, [], blockers, unchecked, devices=devices)
