"""What a plugin's `score(state, feasible)` can yield, and the arithmetic that the plugins share.

It yields its `Scores` or a `NodeScore`, or neither where all nodes score 0, and an `Unchecked` for what it left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, TypeVar

from koordweb.engine.framework.outcomes import EVERY_NODE, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.arguments import ScoringStrategy

T = TypeVar("T")
N = TypeVar("N", int, float)
MOST = 100
Scores = dict[int, NodeSet]
"""Nodes by their score, before the plugin's weight. A node that is left out scores 0."""


@dataclass(frozen=True)
class NodeScore:
    """A score that follows from one node's ledger, the Reservations matched there, and what the pod asks for.

    It is worked out only where it matters, and kept for the next pod that asks for the same.
    """

    of: Callable[[Ledger], Any]
    _: KW_ONLY
    among: NodeSet = EVERY_NODE
    """The other nodes score 0."""
    normalise: Callable[[Any], Scores] | None = None
    """Turns the feasible nodes, by what `of` gave, into scores: `scaled`, say. Without it that is the score."""
    ceiling: tuple[Any, ...] = ()
    """A function of a ledger, and its further arguments, that gives the most that any pod could score there."""


ScoreOutcome = Scores | NodeScore | Unchecked


def allocation_score(strategy: ScoringStrategy, resources: Iterable[tuple[int, int, int]]) -> int:
    """The weighted mean over each resource's (weight, capacity, use), without those that have no capacity."""
    total = weights = 0
    kind = strategy.type
    for weight, capacity, use in resources:
        if not capacity:
            continue
        if kind == "MostAllocated":
            total += MOST * min(use, capacity) // capacity * weight
        elif kind == "RequestedToCapacityRatio":
            score = _on_curve(strategy, MOST * min(use, capacity) // capacity)
            total, weight = total + score * weight, weight if score else 0
        elif use < capacity:
            total += MOST * (capacity - use) // capacity * weight
        weights += weight
    return weights and (total + (weights // 2 if kind == "RequestedToCapacityRatio" else 0)) // weights


def scaled(raw: Scores) -> Scores:
    """As shares of the highest. Only feasible nodes may be among them."""
    highest = max(raw, default=0)
    return rescored(raw, lambda score: MOST * score // highest) if highest else {}


def scaled_in_reverse(raw: Scores) -> Scores:
    """The lower the better. Every feasible node has to be among them."""
    highest = max(raw, default=0) or 1
    return rescored(raw, lambda score: MOST - MOST * score // highest)


def rescored(groups: Mapping[T, NodeSet], score_of: Callable[[T], int]) -> Scores:
    result: Scores = defaultdict(int)
    for value, nodes in groups.items():
        result[score_of(value)] |= nodes
    return result


def summed(terms: Iterable[Mapping[N, NodeSet]], nodes: NodeSet) -> dict[N, NodeSet]:
    """Each of these nodes by the sum of its values in the terms."""
    sums: dict[N, NodeSet] = {0: nodes} if nodes else {}
    for term in terms:
        parts = [(value, part) for value, having in term.items() if value and (part := having & nodes)]
        if not parts:
            continue
        parts.append((0, nodes & ~union(part for _, part in parts)))
        earlier, sums = sums, defaultdict(int)
        for so_far, alike in earlier.items():
            for value, part in parts:
                if both := alike & part:
                    sums[so_far + value] |= both
    return sums


def _on_curve(strategy: ScoringStrategy, percent: int) -> int:
    points = [(point.utilization, point.score * 10) for point in strategy.requested_to_capacity_ratio.shape]
    for (left, low), (right, high) in pairwise(points):
        if left < percent <= right:
            return low + int((high - low) * (percent - left) / (right - left))
    return points[0 if percent <= points[0][0] else -1][1] if points else 0
