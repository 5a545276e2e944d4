"""A bound pod, read once for everything that its node's figures need of it."""

from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.load.estimates import Timing, timing_of
from koordweb.engine.ledger.pod_info import PodInfo, bound_pod_info
from koordweb.engine.ledger.reservations import ReservationInfo, operates_as_reservation, operating_reservation
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import ResourceStatus
from koordweb.kube.arguments import LoadArguments
from koordweb.kube.classes import Classes
from koordweb.kube.owners import workload_of
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, Exact
from koordweb.kube.requests import pod_requests

NAME_OF = attrgetter("pod_info.namespace", "pod_info.name")
"""Of a `BoundPod`."""


class Workload(NamedTuple):
    namespace: str
    kind: str
    name: str
    priority_class: str
    quota_label: str


class Tallied(NamedTuple):
    """How a pod counts in the sums by workload. Batch and mid count as what they are made from."""

    workload: Workload
    cpu: int
    memory: int


class BoundPod(msgspec.Struct, gc=False):
    """It holds for as long as the pod and the installation stay as they are, whatever else happens on the node."""

    pod_info: PodInfo
    classes: Classes
    is_starting: bool
    timing: Timing
    manager_requests: Exact | None
    """None in a phase that koord-manager passes over."""
    tallied: Tallied
    zones: tuple[int, ...] = ()
    reservation: ReservationInfo | None = None
    """Set where it operates as a Reservation."""
    is_sound: bool = False
    """Set once it has been checked, and had no finding."""
    estimate: tuple[tuple[LoadArguments, Release], Amounts] | None = None
    """The last that was asked for, with what it rests on."""


def bound_pod(pod: Pod, installation: Installation) -> BoundPod:
    record, phase = bound_pod_info(pod, installation.scheduler.release.upstream), pod.phase
    sidecars = installation.manager.release.counts_sidecars
    requests = pod_requests(pod, sidecars=sidecars, pod_level=sidecars) if phase in ("Running", "Pending") else None
    found = classes.classify(pod)
    bound = BoundPod(record, found, phase == "Pending", timing_of(pod), requests, _tallied(pod, record, found))
    if (text := pod.metadata.annotations.get(keys.RESOURCE_STATUS)) and (
        placed := gojson.decode_or_none(text, ResourceStatus)
    ):
        bound.zones = tuple(zone.node for zone in placed.numa_node_resources)
    if operates_as_reservation(pod) and (reservation := operating_reservation(pod, record)):
        bound.reservation, record.reservation_uid = reservation, reservation.uid
    return bound


def _tallied(pod: Pod, record: PodInfo, found: Classes) -> Tallied:
    (kind, name), asked = workload_of(pod.metadata), record.requests.get
    cpu = asked(keys.CPU, 0) + asked(keys.BATCH_CPU, 0) + asked(keys.MID_CPU, 0)
    memory = asked(keys.MEMORY, 0) + asked(keys.BATCH_MEMORY, 0) + asked(keys.MID_MEMORY, 0)
    quota = record.labels.get(keys.QUOTA_NAME, "")
    return _one_copy((record.namespace, kind or "Pod", name or record.name, found.priority_class, quota), cpu, memory)


@lru_cache(maxsize=32768)
def _one_copy(workload: tuple[str, str, str, str, str], cpu: int, memory: int) -> Tallied:
    return Tallied(Workload(*workload), cpu, memory)
