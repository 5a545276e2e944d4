"""ScarceResourceAvoidance: a lower score for nodes with scarce resources, such as GPUs, that the pod does not need."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import MOST, ScoreOutcome, rescored
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import keys


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    def share_not_scarce(offered: frozenset[str]) -> int:
        unused = {resource for resource in offered if not state.requests.get(resource)}
        return (
            MOST * len(unused.difference(state.profile.arguments.scarce.resources)) // len(unused) if unused else MOST
        )

    yield rescored(state.cluster.groups(_offered), share_not_scarce)


def _offered(ledger: Ledger) -> list[frozenset[str]]:
    return [frozenset(r for r, amount in ledger.allocatable.items() if amount > 0 and r != keys.PODS)]
