"""What can refuse a pod and is not modelled. Each is reported only for the pods that it could affect."""

from collections.abc import Iterator

from koordweb.engine.config.installation import SETTINGS_KINDS
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Unchecked
from koordweb.kube import classes, keys
from koordweb.kube.dra import DeviceClass
from koordweb.kube.messages import Message, verbatim

HARMLESS = (
    # These score, sort or bind, and refuse nothing that has no node yet.
    "DefaultBinder",
    "DefaultPreBind",
    "DefaultPreemption",
    "ImageLocality",
    "NodeName",
    "NodeResourcesBalancedAllocation",
    "NodeResourcesFitPlus",
    "PrioritySort",
    "ScarceResourceAvoidance",
    # NodeVolumeLimits answers for these.
    "AzureDiskLimits",
    "EBSLimits",
    "GCEPDLimits",
)
_CONFIGURED = ("LoadAwareScheduling", "ElasticQuota", "NodeNUMAResource")
"""Their refusals hang on arguments, or on the release."""
_GATED = ("NodeResourcesFit", "Reservation", *_CONFIGURED)
_RESERVATION_GATES = ("OmitNodeLabelsForReservation", "SkipReservationFitsNode", "ResizePod")


def beyond_plugins(state: CycleState) -> Iterator[Unchecked]:
    """Unread settings and pods, extenders and feature gates."""
    installation = state.cluster.installation
    if state.profile.is_koordinator:
        unread = (verbatim(installation.unread[kind]) for kind in SETTINGS_KINDS if kind in installation.unread)
        problems = filter(None, (installation.profiles_problem, *unread))
        yield from (Unchecked(text, undermines=_CONFIGURED) for text in problems)
    yield from (Unchecked(gap.text, gap.nodes) for gap in state.gaps("Pod"))
    if any(not managed or not state.requests.keys().isdisjoint(managed) for managed in state.profile.extenders):
        yield Unchecked(Message("unmodelled.extender"))
    for resource in state.cluster.objects.index(DeviceClass, _extended_resources):
        is_possible = not state.profile.is_koordinator or "DRAExtendedResource" in state.profile.gates
        if is_possible and state.requests.get(resource):
            yield Unchecked(Message("dra.extended-resource", resource=resource), undermines=("NodeResourcesFit",))
    for gate in state.profile.gates:
        if _gate_applies(gate, state):
            yield Unchecked(Message("unmodelled.gate", gate=gate), undermines=_GATED)


def _extended_resources(device_classes: list[DeviceClass]) -> list[str]:
    return sorted({found.spec.extended_resource_name for found in device_classes} - {""})


def _gate_applies(gate: str, state: CycleState) -> bool:
    if gate in _RESERVATION_GATES:
        return bool(state.matching.owned)
    if gate == "ReplaceResourcesTransformer":
        is_reclaiming = state.classes.priority_class in (classes.BATCH, classes.MID)
        return is_reclaiming and (keys.CPU in state.requests or keys.MEMORY in state.requests)
    return gate == "AllAlpha"
