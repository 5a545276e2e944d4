"""NodeUnschedulable: cordoned nodes."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.nodesets import NodeSet
from koordweb.engine.outcomes import Outcome, Refusal
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.selectors import CORDON, untolerated


def judge(attempt: Attempt) -> Iterator[Outcome]:
    if untolerated([CORDON], attempt.pod.spec.tolerations):
        yield Refusal(attempt.snapshot.index(_cordoned), "node-cordoned", "node(s) were unschedulable")


def _cordoned(snapshot: Snapshot) -> NodeSet:
    return snapshot.named(ledger.name for ledger in snapshot.ledgers if ledger.unschedulable)
