"""Add a toleration."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.remedies.patches import put
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import spec_of, spec_path
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.nodesets import union
from koordweb.kube.changes import Operation
from koordweb.kube.messages import Message
from koordweb.kube.selectors import CORDON, Taint, Toleration, untolerated

_UNFIT_NODE = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
    "node.cilium.io/",
)
"""Taints of a node that is broken, starting, on its way out, or runs the control plane."""


def marks_unfit_node(taint: Taint) -> bool:
    """A cordon's taint goes with the cordon, which is lifted and not tolerated."""
    return taint.key.startswith(_UNFIT_NODE) and taint != CORDON


def taints_of(ledger: Ledger) -> list[Taint]:
    return ledger.taints


def tolerate(trial: Trial, position: int | None) -> Iterator[Step]:
    barring = untolerated(trial.ledger(position).taints, trial.pod.spec.tolerations) if position is not None else []
    taints = [taint for taint in barring if taint != CORDON]
    if not taints or any(map(marks_unfit_node, taints)):
        return

    def operations(member: Subject) -> list[Operation]:
        own, path = spec_of(member).tolerations, (*spec_path(member), "tolerations")
        added = [Toleration(t.key, "Equal", t.value, t.effect) for t in untolerated(taints, own)]
        return [put(toleration, *path, "-") for toleration in added] if own else [put(added, *path)]

    kept = union(trial.cluster.groups(taints_of).get(taint, 0) for taint in taints).bit_count()
    text = Message("remedy.tolerate", taints=list(map(str, taints)))
    yield Step("add-toleration", text, trial.on_members(operations), cost=Message("cost.tainted", nodes=kept))
