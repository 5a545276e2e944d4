"""Remove scheduling gates."""

from collections.abc import Iterator

from koordweb.engine.remedies.patches import drop
from koordweb.engine.remedies.steps import Step, listed
from koordweb.engine.remedies.templates import spec_of, spec_path
from koordweb.engine.remedies.trial import Trial


def remove(trial: Trial, position: int | None) -> Iterator[Step]:
    gates = [gate.name for gate in trial.pod.spec.scheduling_gates]
    yield Step(
        "remove-gates",
        f"remove its scheduling gate{'s' * (len(gates) > 1)} {listed(gates)}",
        trial.on_members(lambda m: [drop(*spec_path(m), "schedulingGates")] if spec_of(m).scheduling_gates else []),
        cost="It goes ahead of whatever the controller that set a gate is waiting for, such as a queue of jobs.",
    )
