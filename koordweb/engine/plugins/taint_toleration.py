"""TaintToleration: taints that the pod does not tolerate bar a node, or with PreferNoSchedule lower its score."""

from collections import defaultdict
from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal
from koordweb.engine.framework.scores import ScoreOutcome, rescored, scaled_in_reverse, summed
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.messages import Message
from koordweb.kube.selectors import Taint, untolerated


def judge(state: CycleState) -> Iterator[Outcome]:
    tolerations = state.pod.spec.tolerations

    def evidence(ledger: Ledger) -> Evidence:
        barring = untolerated(ledger.taints, tolerations)
        return Evidence(facts=[Message("plugins.taint", taint=str(taint)) for taint in barring])

    by_reason: dict[str, NodeSet] = defaultdict(int)
    for taints, nodes in state.cluster.groups(_taints).items():
        if barring := untolerated(taints, tolerations):
            named = f" {{{barring[0].key}: {barring[0].value}}}" if state.upstream.names_the_taint else "(s)"
            by_reason[f"node(s) had untolerated taint{named}"] |= nodes
    for reason, nodes in sorted(by_reason.items()):
        yield Refusal(nodes, "untolerated-taint", reason, evidence=evidence, is_yes_or_no=True)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    def unwelcome(taints: tuple[Taint, ...]) -> int:
        soft = (taint for taint in taints if taint.effect == "PreferNoSchedule")
        return sum(not any(own.covers(taint) for own in state.pod.spec.tolerations) for taint in soft)

    yield scaled_in_reverse(summed([rescored(state.cluster.groups(_taints), unwelcome)], feasible))


def barred(state: CycleState) -> NodeSet:
    tolerations = state.pod.spec.tolerations
    return union(nodes for taints, nodes in state.cluster.groups(_taints).items() if untolerated(taints, tolerations))


def _taints(ledger: Ledger) -> list[tuple[Taint, ...]]:
    return [tuple(ledger.taints)] if ledger.taints else []
