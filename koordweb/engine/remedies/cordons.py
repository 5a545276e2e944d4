"""Uncordon a node."""

from collections.abc import Iterator

from koordweb.engine.remedies.patches import drop, patch_of
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.tolerations import marks_unfit_node
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import kubectl
from koordweb.kube.messages import Message, Reference
from koordweb.kube.selectors import CORDON


def uncordon(trial: Trial, position: int | None) -> Iterator[Step]:
    if position is None:
        return
    ledger = trial.ledger(position)
    is_usable = ledger.unschedulable and not ledger.terminating and not any(map(marks_unfit_node, ledger.taints))
    if not is_usable or not (source := trial.objects_on(position)) or not source.node.spec.unschedulable:
        return
    # The node controller takes the taint off as soon as the field is cleared.
    tainted = [at for at, taint in enumerate(source.node.spec.taints) if taint == CORDON]
    operations = [drop("spec", "unschedulable"), *(drop("spec", "taints", at) for at in reversed(tainted))]
    node = Reference("Node", ledger.name)
    yield Step(
        "uncordon-node",
        Message("remedy.uncordon", node=node),
        [patch_of(source.node, operations)],
        cost=Message("cost.uncordon", node=node),
        commands=(kubectl.command("uncordon", f"node/{ledger.name}"),),
    )
