"""NodeAffinity: the node selector and required node affinity."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection
from koordweb.engine.ledger.node import Ledger


def judge(attempt: Attempt) -> Iterator[Outcome]:
    spec, snapshot = attempt.pod.spec, attempt.snapshot

    def evidence(ledger: Ledger) -> Evidence:
        facts = [
            f"It needs {key}={value}; the node has {ledger.labels.get(key, 'no such label')}"
            for key, value in spec.node_selector.items()
            if ledger.labels.get(key) != value
        ]
        if spec.required_nodes and not spec.required_nodes.matches(ledger.name, ledger.labels):
            facts.append(f"It needs {' or '.join(map(str, spec.required_nodes.node_selector_terms))}")
        return Evidence(facts=facts)

    if attempt.named_nodes:
        yield attempt.narrow_to(attempt.named_nodes, "other-node-named", "the pod names other nodes")
    elif attempt.named_nodes is not None:
        yield Rejection("node-affinity-conflict", "pod affinity terms conflict")
    added = attempt.profile.arguments.affinity.added_affinity.required
    enforced = snapshot.everyone & ~snapshot.selected(added) if added else 0
    yield Refusal(enforced, "scheduler-node-affinity", "node(s) didn't match scheduler-enforced node affinity")
    reason = "node(s) didn't match Pod's node affinity/selector"
    yield from Refusal(
        snapshot.everyone & ~attempt.selected, "node-affinity", reason, evidence=evidence, is_yes_or_no=True
    ).after(enforced)
