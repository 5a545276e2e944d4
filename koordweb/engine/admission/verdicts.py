"""A tried pod's explanation, in the light of its admission."""

from msgspec.structs import asdict, replace

from koordweb.engine.admission.record import Admission, Json
from koordweb.engine.explain import headlines
from koordweb.engine.explain.advice import Advice
from koordweb.engine.explain.explanations import Blocker, Cause, Explanation

_REFUSED = "admission-refused"


class TriedExplanation(Explanation, kw_only=True):
    """An explanation of something from a manifest."""

    admitted: Json | None = None
    """The whole pod after admission. Null for one that is refused, and for a Reservation."""


def with_admitted(explanation: Explanation, admission: Admission) -> TriedExplanation:
    is_created = explanation.kind == "Pod" and explanation.cause != _REFUSED
    pod = {"apiVersion": "v1", "kind": "Pod"} | admission.written
    return TriedExplanation(**asdict(explanation), admitted=pod if is_created else None)


def after_admission(explanation: Explanation, admission: Admission) -> Explanation:
    explanation = replace(explanation, assumptions=[*explanation.assumptions, *admission.assumptions])
    if admission.unchecked:
        # Admission decides what the pod asks for, so without it neither verdict is sure.
        unchecked = [*admission.unchecked, *admission.refusals, *explanation.unchecked]
        return replace(
            explanation.advised(Advice()),
            verdict="unknown",
            headline=headlines.unknown(unchecked),
            cause="unchecked",
            fitting_nodes=None,
            choice=None,
            unchecked=unchecked,
            nodes=[replace(node, fits=None) if node.fits else node for node in explanation.nodes],
        )
    if not admission.refusals:
        return explanation
    blockers = [Blocker("Admission", "Admission", _REFUSED, reason) for reason in admission.refusals]
    return replace(
        explanation.advised(Advice()),
        verdict="blocked",
        headline=admission.refusals[0],
        cause=_REFUSED,
        message=None,
        summary=None,
        fitting_nodes=0,
        rejections=blockers,
        causes=[Cause(b.code, b.plugin, b.reason, explanation.total_nodes) for b in blockers],
        funnel=[],
        nodes=[],
        preemption=None,
        choice=None,
    )
