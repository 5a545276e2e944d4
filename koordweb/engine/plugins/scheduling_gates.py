"""SchedulingGates: a gated pod never enters the queue."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Rejection, Stage
from koordweb.kube.pods import Pod


def judge(state: CycleState) -> Iterator[Outcome]:
    if found := rejection(state.pod):
        yield found


def rejection(pod: Pod) -> Rejection | None:
    gates = " ".join(gate.name for gate in pod.spec.scheduling_gates)
    reason = f"waiting for scheduling gates: [{gates}]"
    return Rejection("scheduling-gated", reason, stage=Stage.PRE_ENQUEUE) if pod.spec.scheduling_gates else None
