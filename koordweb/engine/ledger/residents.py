"""A compact record of each pod, and each Reservation's stand-in, that occupies a node."""

import msgspec

from koordweb.engine.releases import Upstream
from koordweb.kube import gojson, keys
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.pods import Pod, PodAffinityTerm, Port
from koordweb.kube.quantity import Amounts, amounts, exact
from koordweb.kube.requests import pod_requests
from koordweb.kube.reservations import ObjectReference, Reservation

HIGHEST_PRIORITY = 2**31 - 1


class Resident(msgspec.Struct, omit_defaults=True, gc=False):
    namespace: str
    name: str
    requests: Amounts
    labels: dict[str, str] = {}
    priority: int = 0
    ports: tuple[Port, ...] = ()
    anti_affinity: tuple[PodAffinityTerm, ...] = ()
    terminating: bool = False
    assigned_to: str = ""
    """The uid of the Reservation that this pod was given its place by."""
    stands_for: str = ""
    """The uid of the Reservation that this is the stand-in of."""


def scheduler_requests(pod: Pod, upstream: Upstream) -> Amounts:
    asked = pod_requests(
        pod,
        pod_level=upstream.counts_pod_level_resources,
        resized=upstream.counts_resized_requests and bool(pod.spec.node_name),
    )
    return keys.with_current_names(amounts(asked))


def host_ports(pod: Pod, upstream: Upstream) -> tuple[Port, ...]:
    sidecars = [c for c in pod.spec.init_containers if c.is_sidecar] if upstream.counts_sidecar_ports else []
    return tuple(port for container in (*sidecars, *pod.spec.containers) for port in container.ports)


def resident(pod: Pod, upstream: Upstream) -> Resident:
    allocated = gojson.decode_or_none(pod.metadata.annotations.get(keys.RESERVATION_ALLOCATED), ObjectReference)
    return Resident(
        namespace=pod.namespace,
        name=pod.name,
        requests=scheduler_requests(pod, upstream),
        labels=pod.metadata.labels,
        priority=pod.spec.priority or 0,
        ports=host_ports(pod, upstream),
        anti_affinity=tuple(pod.spec.anti_affinity_terms),
        terminating=pod.metadata.deletion_timestamp is not None,
        assigned_to=allocated.uid if allocated else "",
    )


def reserve_pod(reservation: Reservation) -> Pod:
    """The pod that the scheduler puts in a Reservation's place."""
    template, own = reservation.spec.template, reservation.metadata
    priority = template.spec.priority
    if priority is None:
        label = own.labels.get(keys.PRIORITY, "")
        priority = int(label) if label.isascii() and label.isdigit() and len(label) < 11 else HIGHEST_PRIORITY
    metadata = ObjectMeta(
        name=own.name,
        namespace=template.metadata.namespace or "default",
        uid=own.uid,
        labels=template.metadata.labels | own.labels,
        annotations=template.metadata.annotations | own.annotations,
        owner_references=template.metadata.owner_references,
    )
    return Pod(metadata, msgspec.structs.replace(template.spec, priority=priority, node_name=reservation.node))


def stand_in(reservation: Reservation, upstream: Upstream) -> Resident:
    record = resident(reserve_pod(reservation), upstream)
    record.requests = record.requests | amounts(exact(reservation.status.allocatable))
    record.stands_for = reservation.metadata.uid or reservation.name
    return record
