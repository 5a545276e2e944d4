"""Reservation's score: the node whose Reservation has the lowest order, and then those that the pod fills most."""

from collections.abc import Iterator
from math import inf

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Unchecked
from koordweb.engine.framework.scores import NodeScore, ScoreOutcome, Scores, rescored, scaled
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.reservation import room
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.messages import Message

_FIRST_IN_ORDER = 1000


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    matching = state.matching

    def order_and_fullness(ledger: Ledger) -> tuple[float, int]:
        position = state.cluster.positions[ledger.name]
        given = room.preferences(state, position)[:1]
        order = min(map(room.order_of, matching.matched[position]))
        return order, room.fullness(given[0], state.requests) if given else 0

    def normalise(raw: dict[tuple[float, int], NodeSet]) -> Scores:
        lowest, scores = min((order for order, _ in raw), default=inf), rescored(raw, lambda pair: pair[1])
        if lowest != inf:
            preferred = 1 << state.cluster.first(union(nodes for (order, _), nodes in raw.items() if order == lowest))
            scores = {value: nodes & ~preferred for value, nodes in scores.items()} | {_FIRST_IN_ORDER: preferred}
        return scaled(scores)

    if matching.adoptable:
        yield Unchecked(Message("scores.adoption"))
    if matching.matched and not matching.ignores:
        yield NodeScore(order_and_fullness, among=matching.nodes, normalise=normalise)
