"""For rules that are worked out node by node: gathers their failures into refusals over sets of nodes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.outcomes import NO_EVIDENCE, Evidence, Refusal, Stage


@dataclass(frozen=True)
class Failure:
    code: str
    reason: str
    evidence: Evidence = NO_EVIDENCE
    _: KW_ONLY
    stage: Stage = Stage.FILTER
    preemption_helps: bool = False
    summary: str = ""


def refusals(attempt: Attempt, failures_by_position: Iterable[tuple[int, list[Failure]]]) -> Iterator[Refusal]:
    snapshot = attempt.snapshot
    groups: dict[tuple[str, Stage, int], dict[str, Failure]] = defaultdict(dict)
    for position, failures in failures_by_position:
        repeats = Counter[str]()
        for failure in failures:
            repeats[failure.reason] += 1
            groups[failure.reason, failure.stage, repeats[failure.reason]][snapshot.ledgers[position].name] = failure
    for by_node in groups.values():
        first = next(iter(by_node.values()))
        yield Refusal(
            snapshot.named(by_node),
            first.code,
            first.reason,
            stage=first.stage,
            preemption_helps=first.preemption_helps,
            evidence=_lookup(by_node),
            summary=first.summary,
        )


def _lookup(by_node: dict[str, Failure]) -> Callable[[Ledger], Evidence]:
    return lambda ledger: by_node[ledger.name].evidence
