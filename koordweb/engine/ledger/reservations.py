"""What each Available Reservation holds on its node, and has given to pods."""

from datetime import datetime

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import node_reservation
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, amounts, amounts_of, total
from koordweb.kube.reservations import Owner, Reservation, RestrictedOptions
from koordweb.kube.selectors import Taint

RESTRICTED, ALIGNED = "Restricted", "Aligned"
_USED = Message("ledger.used-once")


class ReservationInfo(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    uid: str
    policy: str
    """Empty for Default."""
    owners: list[Owner]
    labels: dict[str, str]
    occupies: Amounts
    """The requests of its reserve pod on the node."""
    allocatable: Amounts
    allocated: Amounts
    """Assigned pods' requests. Its keys are the resources that the Reservation accounts for."""
    assigned: list[str]
    """`namespace/name` of each assigned pod."""
    held_back: Amounts = {}
    taints: list[Taint] = []
    unschedulable: bool = False
    unmatchable: Message | None = None
    """Why no further pod can be matched to it."""
    terminating: bool = False
    once: bool = False
    namespace: str = ""
    """Set only for a pod that operates as a reservation."""
    since: datetime | None = None
    """When the Reservation got its node."""
    deadline: datetime | None = None
    has_options: bool = False
    """It has taints or holds something back, whether or not the release takes notice."""

    def serving(self, pods: list[PodInfo]) -> "ReservationInfo":
        """With those of the node's pods counted that are assigned to it."""
        assigned = [pod for pod in pods if pod.assigned_to == self.uid]
        asked = total(pod.requests for pod in assigned)
        return msgspec.structs.replace(
            self,
            allocated={name: asked.get(name, 0) for name in self.allocated},
            assigned=[f"{pod.namespace}/{pod.name}" for pod in assigned],
            unmatchable=_USED if self.once and assigned else self.unmatchable,
        )

    def remaining(self, resource: str) -> int:
        """Negative when it has given more than it holds."""
        return self.allocatable.get(resource, 0) - self.allocated.get(resource, 0) - self.held_back.get(resource, 0)

    def counted_once(self, release: Release) -> Amounts:
        """What its pods and its reserve pod both claim on the node, and the scheduler therefore takes off once."""
        if self.unmatchable:
            return {}
        if release.hides_reservation_overflow:
            return self.allocated
        return {name: min(used, self.allocatable[name]) for name, used in self.allocated.items()}


def reservation_info(reservation: Reservation, reserve_pod_info: PodInfo, release: Release) -> ReservationInfo:
    spec, metadata = reservation.spec, reservation.metadata
    allocatable = amounts_of(reservation.status.allocatable) if reservation.node else reserve_pod_info.requests
    accounted, unmatchable = sorted(allocatable), fault_in(spec.owners)
    if spec.allocate_policy == RESTRICTED and (text := metadata.annotations.get(keys.RESTRICTED_OPTIONS)):
        try:
            accounted = [r for r in accounted if r in gojson.decode(text, RestrictedOptions).resources] or accounted
        except gojson.Malformed as error:
            unmatchable = Message("ledger.malformed-options", error=str(error))
    scheduled = (c.last_transition_time for c in reservation.status.conditions if c.type == "Scheduled")
    modern = release.knows_reservation_options
    return ReservationInfo(
        name=reservation.name,
        uid=reserve_pod_info.reservation_uid,
        policy=spec.allocate_policy,
        owners=spec.owners,
        labels=metadata.labels,
        occupies=reserve_pod_info.requests,
        allocatable=allocatable,
        allocated=dict.fromkeys(accounted, 0),
        assigned=[],
        once=spec.allocate_once,
        held_back=amounts(node_reservation(metadata.annotations).amount()) if modern else {},
        taints=spec.taints if modern else [],
        unschedulable=spec.unschedulable or metadata.deletion_timestamp is not None,
        terminating=metadata.deletion_timestamp is not None,
        unmatchable=unmatchable,
        since=next(scheduled, None) or metadata.creation_timestamp,
        deadline=reservation.deadline,
        has_options=bool(spec.taints) or keys.NODE_RESERVATION in metadata.annotations,
    )


def operates_as_reservation(pod: Pod) -> bool:
    return pod.metadata.labels.get(keys.OPERATING_MODE) == "Reservation"


def operating_reservation(pod: Pod, record: PodInfo) -> ReservationInfo | None:
    """While Running and Ready, such a pod is an Aligned, allocateOnce reservation of its own requests."""
    ready = pod.condition("Ready")
    if pod.status.phase != "Running" or ready is None or ready.status != "True":
        return None
    annotations = pod.metadata.annotations
    owners = gojson.decode_or_none(annotations.get(keys.RESERVATION_OWNERS), list[Owner]) or []
    return ReservationInfo(
        name=pod.name,
        namespace=pod.namespace,
        uid=pod.metadata.uid or f"{pod.namespace}/{pod.name}",
        policy=ALIGNED,
        owners=owners,
        labels=pod.metadata.labels,
        occupies=record.requests,
        allocatable=record.requests,
        allocated=dict.fromkeys(sorted(record.requests), 0),
        assigned=[],
        once=True,
        unschedulable=record.terminating,
        unmatchable=_USED if annotations.get(keys.RESERVATION_CURRENT_OWNER) else fault_in(owners),
    )


def fault_in(owners: list[Owner]) -> Message | None:
    invalid = any(owner.label_selector and not owner.label_selector.valid for owner in owners)
    return Message("ledger.invalid-owner") if invalid else None
