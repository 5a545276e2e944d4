"""Reservations, and the annotations through which pods use them."""

import re
from datetime import datetime, timedelta

import msgspec

from koordweb.kube.messages import Message
from koordweb.kube.meta import Condition, KubeObject, ObjectMeta, OwnerReference, Slim, Time, part
from koordweb.kube.pods import PodTemplate
from koordweb.kube.quantity import ResourceList
from koordweb.kube.selectors import LabelSelector, NodeSelectorTerm, Taint, Toleration

_DURATION_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def parse_duration(text: str) -> timedelta:
    """A Go duration such as `1h30m`."""
    body = text[1:] if text[:1] in ("+", "-") else text
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(body))
    if (body != "0" and (not body or _DURATION_PART.sub("", body))) or seconds * 1e9 >= 2**63:
        raise ValueError(f"{text!r} is not a duration such as 30m or 24h")
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


class ObjectReference(Slim):
    api_version: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class ControllerReference(OwnerReference):
    namespace: str = ""

    def accepts(self, owner: OwnerReference) -> bool:
        return (self.controller is None or self.controller == owner.controller) and all(
            getattr(self, field) in ("", getattr(owner, field)) for field in ("uid", "name", "kind", "api_version")
        )


class Owner(Slim):
    object: ObjectReference | None = None
    controller: ControllerReference | None = None
    label_selector: LabelSelector | None = None

    def accepts(self, pod: ObjectMeta) -> bool:
        # The scheduler's copy of a pod has no apiVersion, so an entry that names one never matches.
        if (named := self.object) and not (
            not named.api_version
            and all(getattr(named, f) in ("", getattr(pod, f)) for f in ("uid", "name", "namespace"))
        ):
            return False
        if (controller := self.controller) and not (
            controller.namespace in ("", pod.namespace) and any(map(controller.accepts, pod.owner_references))
        ):
            return False
        return self.label_selector is None or self.label_selector.matches(pod.labels)

    @property
    def described(self) -> Message:
        parts = []
        if named := self.object:
            parts.append(
                Message("report.owner-pod", namespace=named.namespace or "*", name=named.name or named.uid or "*")
            )
        if owner := self.controller:
            code = "report.owner-of-kind" if owner.kind else "report.owner-controller"
            parts.append(Message(code, kind=owner.kind, namespace=owner.namespace or "*", name=owner.name or "*"))
        if self.label_selector:
            parts.append(Message("report.owner-labels", selector=str(self.label_selector)))
        return Message("report.owner", parts=parts) if parts else Message("report.owner-any")


class PreAllocationPolicy(Slim):
    mode: str = ""
    enable_multiple: bool = False


class ReservationSpec(Slim):
    template: PodTemplate = part(PodTemplate)
    owners: list[Owner] = []
    ttl: str = "24h"
    expires: Time | None = None
    allocate_once: bool = True
    allocate_policy: str = ""
    unschedulable: bool = False
    taints: list[Taint] = []
    pre_allocation: bool = False
    pre_allocation_policy: PreAllocationPolicy = part(PreAllocationPolicy)

    def __post_init__(self) -> None:
        parse_duration(self.ttl)


class ReservationStatus(Slim):
    phase: str = ""
    node_name: str = ""
    allocatable: ResourceList = {}
    conditions: list[Condition] = []
    current_owners: list[ObjectReference] = []


class Reservation(KubeObject):
    spec: ReservationSpec = part(ReservationSpec)
    status: ReservationStatus = part(ReservationStatus)

    @property
    def node(self) -> str:
        return self.status.node_name

    @property
    def phase(self) -> str:
        return self.status.phase or "Pending"

    @property
    def awaits_node(self) -> bool:
        return self.phase == "Pending" and not self.status.node_name

    @property
    def deadline(self) -> datetime | None:
        """The earlier of `ttl` and `expires`. A zero `ttl` disables both."""
        if not (ttl := parse_duration(self.spec.ttl)):
            return None
        created = self.metadata.creation_timestamp
        try:
            return min(filter(None, (created and created + ttl, self.spec.expires)), default=None)
        except OverflowError:
            return self.spec.expires

    def slim(self) -> None:
        for condition in self.status.conditions:
            if condition.status != "False":
                condition.message = ""
        self.spec.template.spec.slim()


class ReservationTerms(Slim):
    reservation_selector_terms: list[NodeSelectorTerm] = []


class ReservationAffinity(Slim):
    name: str = ""
    reservation_selector: dict[str, str] = {}
    required: ReservationTerms | None = msgspec.field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    tolerations: list[Toleration] = []


class ExactMatch(Slim):
    resource_names: list[str] = []


class RestrictedOptions(Slim):
    resources: list[str] = []
