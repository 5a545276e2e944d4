"""NodeAffinity: the node selector and required node affinity, and a score for preferred affinity."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection
from koordweb.engine.framework.scores import ScoreOutcome, scaled, summed
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.messages import Message
from koordweb.kube.selectors import NodeSelector


def judge(state: CycleState) -> Iterator[Outcome]:
    spec, cluster = state.pod.spec, state.cluster

    def evidence(ledger: Ledger) -> Evidence:
        facts = [
            Message("plugins.label-differs", key=key, value=value, found=ledger.labels[key])
            if key in ledger.labels
            else Message("plugins.label-missing", key=key, value=value)
            for key, value in spec.node_selector.items()
            if ledger.labels.get(key) != value
        ]
        if spec.required_nodes and not spec.required_nodes.matches(ledger.name, ledger.labels):
            facts.append(Message("plugins.needs-terms", terms=[*map(str, spec.required_nodes.node_selector_terms)]))
        return Evidence(facts=facts)

    if state.named_nodes:
        yield state.narrow_to(state.named_nodes, "other-node-named", Message("plugins.other-node-named"))
    elif state.named_nodes is not None:
        yield Rejection("node-affinity-conflict", "pod affinity terms conflict")
    added = state.profile.arguments.affinity.added_affinity.required
    enforced = cluster.everyone & ~cluster.selected(added) if added else 0
    yield Refusal(enforced, "scheduler-node-affinity", "node(s) didn't match scheduler-enforced node affinity")
    reason = "node(s) didn't match Pod's node affinity/selector"
    yield from Refusal(
        cluster.everyone & ~state.selected, "node-affinity", reason, evidence=evidence, is_yes_or_no=True
    ).after(enforced)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    affinity, added = state.pod.spec.affinity, state.profile.arguments.affinity.added_affinity.preferred
    terms = [*(affinity.node_affinity.preferred if affinity and affinity.node_affinity else ()), *added]
    yield scaled(summed(({t.weight: state.cluster.selected(NodeSelector([t.preference]))} for t in terms), feasible))
