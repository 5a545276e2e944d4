"""For rules that are worked out node by node, or for each set of like nodes: gathers their failures into refusals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import NO_EVIDENCE, Evidence, Refusal, Stage
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.nodesets import NodeSet, first, union

BY_RESERVATION = "Reservation(s) "


@dataclass(frozen=True)
class Failure:
    code: str
    reason: str
    evidence: Evidence = NO_EVIDENCE
    _: KW_ONLY
    stage: Stage = Stage.FILTER
    preemption_helps: bool = False
    summary: str = ""

    def inside_reservation(self) -> "Failure":
        return replace(self, reason=BY_RESERVATION + self.reason, preemption_helps=True)

    def in_reserve(self) -> "Failure":
        """After a node has been chosen, the scheduler evicts nothing."""
        return replace(self, stage=Stage.RESERVE, preemption_helps=False)


_Found = tuple[NodeSet, Failure, int]
"""With its place among the failures of those nodes."""


def refusals(
    state: CycleState,
    failures_by_nodes: Iterable[tuple[NodeSet, list[Failure]]],
    failures_on: Callable[[Ledger], list[Failure]] | None = None,
) -> Iterator[Refusal]:
    """Give `failures_on` where like nodes have the same failures, in the same order, but evidence of their own."""
    groups: dict[tuple[str, Stage, bool, int, str], list[_Found]] = defaultdict(list)
    for nodes, failures in failures_by_nodes:
        reasons = [failure.reason for failure in failures]
        for place, failure in enumerate(failures):
            repeats = reasons[:place].count(failure.reason)
            key = failure.reason, failure.stage, failure.preemption_helps, repeats, failure.code
            groups[key].append((nodes, failure, place))
    for _, found in sorted(groups.items(), key=lambda group: (min(place for *_, place in group[1]), group[0])):
        example = found[0][1]
        yield Refusal(
            union(nodes for nodes, _, _ in found),
            example.code,
            example.reason,
            stage=example.stage,
            preemption_helps=example.preemption_helps,
            evidence=_lookup(state, found, failures_on),
            summary=example.summary,
        )


def _lookup(
    state: CycleState, found: list[_Found], failures_on: Callable[[Ledger], list[Failure]] | None
) -> Callable[[Ledger], Evidence]:
    batches = [entry for entry in found if entry[0].bit_count() > 1]

    @cache
    def singles() -> dict[int, _Found]:
        return {entry[0].bit_length() - 1: entry for entry in found if entry[0].bit_count() == 1}

    def evidence(ledger: Ledger) -> Evidence:
        position = state.cluster.positions[ledger.name]
        nodes, failure, place = singles().get(position) or next(e for e in batches if e[0] >> position & 1)
        if failures_on and position != first(nodes):
            failure = failures_on(state.cluster.by_position[position])[place]
        return failure.evidence

    return evidence
