"""NodeResourcesFitPlus: a score that packs some of the pod's resources and spreads others."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import MOST, NodeScore, ScoreOutcome, allocation_score
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.node_resources_fit import scored_books, scored_requests
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.arguments import ScoringStrategy


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    configured, asked = state.profile.arguments.fit_plus.resources, scored_requests(state)
    counted = [(r, ScoringStrategy(own.type), own.weight) for r, own in configured.items() if state.requests.get(r)]
    weights = sum(weight for *_, weight in counted)

    def mean(ledger: Ledger) -> int:
        allocatable, requested = scored_books(state, ledger)
        scores = (
            weight * allocation_score(strategy, [(1, allocatable.get(r, 0), requested.get(r, 0) + asked[r])])
            for r, strategy, weight in counted
        )
        return sum(scores) // weights

    yield NodeScore(mean) if weights else {MOST: feasible}
