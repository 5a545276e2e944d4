"""SchedulingGates: a gated pod never enters the queue."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.outcomes import Outcome, Rejection, Stage


def judge(attempt: Attempt) -> Iterator[Outcome]:
    if gates := " ".join(gate.name for gate in attempt.pod.spec.scheduling_gates):
        yield Rejection("scheduling-gated", f"waiting for scheduling gates: [{gates}]", stage=Stage.PRE_ENQUEUE)
