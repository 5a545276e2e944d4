"""The few nodes, of thousands, on which a fix is worth trying."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.state.nodesets import NodeSet, union

_MOST_GROUPS = 16
_FROM_EACH_GROUP = 4


def refused_by(cycle: Cycle, codes: Collection[str]) -> NodeSet:
    return union(nodes for (code, _), nodes in _causes(cycle).items() if code in codes)


def refused_only_by(cycle: Cycle, codes: Collection[str]) -> NodeSet:
    """Those on which nothing else stands in the way."""
    others = union(nodes for (code, _), nodes in _causes(cycle).items() if code not in codes)
    return cycle.state.cluster.everyone & ~others


def likely_nodes(cycle: Cycle, among: NodeSet) -> list[int]:
    """Nearest first. Of the nodes that share their causes, only the roomiest and a few more are looked at."""
    groups = [(0, among)] if among else []
    for nodes in _causes(cycle).values():
        split = ((count + refused, part) for count, g in groups for refused, part in enumerate((g & ~nodes, g & nodes)))
        groups = [(count, part) for count, part in split if part]
    cluster, counts = cycle.state.cluster, dict[int, int]()
    for count, group in sorted(groups, key=lambda found: found[0])[:_MOST_GROUPS]:
        ranked = (by.outcome.levels for by in cycle.refusals if by.outcome.nodes & group)
        roomiest = (levels.roomiest(group) for levels in ranked if levels)
        sample = (*map(cluster.first, filter(None, roomiest)), *islice(cluster.in_order(group), _FROM_EACH_GROUP))
        counts |= dict.fromkeys(sample, count)
    return sorted(counts, key=lambda at: (counts[at], _missing(cycle, at), cluster.name_at(at)))


def _causes(cycle: Cycle) -> dict[tuple[str, str], NodeSet]:
    everyone, causes = cycle.state.cluster.everyone, defaultdict[tuple[str, str], NodeSet](int)
    for rejected in cycle.rejections:
        causes[rejected.outcome.code, ""] = everyone
    for narrowed in cycle.narrowings:
        causes[narrowed.outcome.code, ""] |= everyone & ~narrowed.outcome.nodes
    for refused in cycle.refusals:
        causes[refused.outcome.code, refused.outcome.summary or refused.outcome.reason] |= refused.outcome.nodes
    return causes


def _missing(cycle: Cycle, position: int) -> float:
    ledger = cycle.state.cluster.by_position[position]
    refusals = (by.outcome for by in cycle.refusals if by.outcome.nodes >> position & 1)
    return sum(amount.short / max(amount.asked, 1) for r in refusals for amount in r.evidence_on(ledger).amounts)
