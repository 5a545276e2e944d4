"""NodeUnschedulable: cordoned nodes."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Refusal
from koordweb.engine.ledger.node import Ledger
from koordweb.kube.selectors import CORDON, untolerated


def judge(state: CycleState) -> Iterator[Outcome]:
    if untolerated([CORDON], state.pod.spec.tolerations):
        yield Refusal(state.cluster.where(_is_cordoned), "node-cordoned", "node(s) were unschedulable")


def _is_cordoned(ledger: Ledger) -> bool:
    return ledger.unschedulable
