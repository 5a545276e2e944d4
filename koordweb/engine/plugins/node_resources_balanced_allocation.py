"""NodeResourcesBalancedAllocation: a score for nodes whose resources the pod would leave equally full."""

import math
from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import MOST, NodeScore, ScoreOutcome
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.node_resources_fit import books_for, scored_resources
from koordweb.engine.state.nodesets import NodeSet


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    asked = {r: state.requests.get(r, 0) for r in scored_resources(state, state.profile.arguments.balance)}

    def balance(ledger: Ledger) -> int:
        allocatable, requested = books_for(state, ledger)
        shares = [min((requested.get(r, 0) + n) / allocatable[r], 1) for r, n in asked.items() if allocatable.get(r)]
        return int((1 - _deviation(shares)) * MOST)

    if any(asked.values()) or not state.upstream.balances_only_requests:
        yield NodeScore(balance)


def _deviation(shares: list[float]) -> float:
    if len(shares) <= 2:
        return abs(shares[0] - shares[-1]) / 2 if shares else 0
    mean = sum(shares) / len(shares)
    return math.sqrt(sum((share - mean) ** 2 for share in shares) / len(shares))
