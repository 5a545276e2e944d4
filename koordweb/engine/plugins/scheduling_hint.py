"""SchedulingHint: an annotation that confines the pod to named nodes."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Rejection, Stage, Unchecked
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import SchedulingHint
from koordweb.kube.messages import Message


def judge(state: CycleState) -> Iterator[Outcome]:
    annotations = state.pod.metadata.annotations
    internal = annotations.get(f"internal.{keys.SCHEDULING_HINT}") if state.release.reads_internal_hint else None
    try:
        hint = gojson.decode(internal or annotations.get(keys.SCHEDULING_HINT) or "{}", SchedulingHint)
    except gojson.Malformed as error:
        reason = f"its scheduling hint is malformed: {error}"
        yield Rejection("malformed-annotation", reason, stage=Stage.BEFORE_PRE_FILTER, is_error=True)
        return
    if hint.node_names:
        yield state.narrow_to(hint.node_names, "other-node-hinted", Message("plugins.other-node-hinted"))
    if hint.extensions:
        yield Unchecked(Message("plugins.hint-extensions"))
