"""For rules that are worked out node by node, or for each set of like nodes: gathers their failures into refusals."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, union
from koordweb.engine.outcomes import NO_EVIDENCE, Evidence, Refusal, Stage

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


def refusals(attempt: Attempt, failures_by_nodes: Iterable[tuple[NodeSet, list[Failure]]]) -> Iterator[Refusal]:
    groups: dict[tuple[str, Stage, bool, int], list[tuple[NodeSet, Failure]]] = defaultdict(list)
    for nodes, failures in failures_by_nodes:
        repeats = Counter[str]()
        for failure in failures:
            repeats[failure.reason] += 1
            key = failure.reason, failure.stage, failure.preemption_helps, repeats[failure.reason]
            groups[key].append((nodes, failure))
    for found in groups.values():
        first = found[0][1]
        yield Refusal(
            union(nodes for nodes, _ in found),
            first.code,
            first.reason,
            stage=first.stage,
            preemption_helps=first.preemption_helps,
            evidence=_lookup(attempt, found),
            summary=first.summary,
        )


def _lookup(attempt: Attempt, found: list[tuple[NodeSet, Failure]]) -> Callable[[Ledger], Evidence]:
    @cache
    def by_name() -> dict[str, Evidence]:
        return {ledger.name: failure.evidence for nodes, failure in found for _, ledger in attempt.snapshot.each(nodes)}

    return lambda ledger: by_name()[ledger.name]
