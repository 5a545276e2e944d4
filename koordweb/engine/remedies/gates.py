"""Remove scheduling gates."""

from collections.abc import Iterator

from koordweb.engine.remedies.patches import drop
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import spec_of, spec_path
from koordweb.engine.remedies.trial import Trial
from koordweb.kube.messages import Message


def remove(trial: Trial, position: int | None) -> Iterator[Step]:
    gates = [gate.name for gate in trial.pod.spec.scheduling_gates]
    changes = trial.on_members(
        lambda m: [drop(*spec_path(m), "schedulingGates")] if spec_of(m).scheduling_gates else []
    )
    yield Step("remove-gates", Message("remedy.remove-gates", gates=gates), changes, cost=Message("cost.gates"))
