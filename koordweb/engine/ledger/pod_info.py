"""A compact record of each pod, and each Reservation's stand-in, that occupies a node."""

from hashlib import blake2b
from sys import intern

import msgspec

from koordweb.engine.config.releases import Upstream
from koordweb.engine.ledger.cpus import Pin, pin_of
from koordweb.engine.ledger.devices import Share, held_shares
from koordweb.kube import gojson, keys
from koordweb.kube.gangs import NETWORK_SELECTOR, Membership, membership
from koordweb.kube.messages import Reference
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.owners import workload_of
from koordweb.kube.pods import Pod, PodAffinityTerm, Port, PreferredPods, Volume
from koordweb.kube.quantity import Amounts, amounts, amounts_of
from koordweb.kube.requests import plain_requests, pod_requests, unstated_requests
from koordweb.kube.reservations import ObjectReference, Reservation

HIGHEST_PRIORITY = 2**31 - 1
_OF_ITS_PLACE = (keys.RESOURCE_STATUS, keys.RESERVATION_ALLOCATED, keys.DEVICE_ALLOCATED)
_WISHES = (keys.RESERVATION_AFFINITY, keys.EXACT_MATCH, keys.ADOPTION_PRIORITY)


class PodInfo(msgspec.Struct, omit_defaults=True, gc=False):
    namespace: str
    name: str
    requests: Amounts
    labels: dict[str, str] = {}
    priority: int = 0
    ports: tuple[Port, ...] = ()
    sidecar_ports: tuple[Port, ...] = ()
    anti_affinity: tuple[PodAffinityTerm, ...] = ()
    terminating: bool = False
    assigned_to: str = ""
    """The uid of the Reservation that this pod was given its place by."""
    reservation_uid: str = ""
    """The uid of the Reservation that this is the stand-in of, or that this pod operates as."""
    is_reserve_pod: bool = False
    variants: dict[str, Amounts] | None = None
    """Its requests by each formula that a scheduler may use, where these differ."""
    pin: Pin | None = None
    devices: tuple[Share, ...] = ()
    claims: tuple[str, ...] = ()
    disks: tuple[Volume, ...] = ()
    gang: Membership | None = None
    network_selector: str = ""
    started_at: int | None = None
    """In seconds of Unix time. Of two pods of one priority, preemption spares the older."""
    wishes: dict[str, str] | None = None
    """Its annotations that say which Reservations it accepts, and how soon one should adopt it."""
    unstated: Amounts | None = None
    """What a score counts for the requests that its containers leave out."""
    weighted_terms: tuple[PreferredPods, ...] = ()
    """Its preferred terms, and with a weight of 0 those of its required affinity, which the profile weighs."""
    is_composite: bool = False
    """It has sidecars or resources of its own, which releases add up differently."""
    template: str = ""
    """A digest that a controller's like pods share. Empty for a pod that would not be scheduled again."""
    deployment: str = ""

    @property
    def reference(self) -> Reference:
        return (
            Reference("Reservation", self.name) if self.is_reserve_pod else Reference("Pod", self.name, self.namespace)
        )

    def stock_requests(self, *, pod_level: bool, resized: bool) -> Amounts:
        """Under the names that the pod wrote, which kube-scheduler does not bring up to date."""
        return self.variants[_variant(pod_level, resized)] if self.variants else self.requests

    def host_ports(self, upstream: Upstream) -> tuple[Port, ...]:
        return self.ports + self.sidecar_ports if upstream.counts_sidecar_ports else self.ports


def written_requests(pod: Pod, upstream: Upstream) -> Amounts:
    if (plain := plain_requests(pod)) is not None:
        return amounts_of(plain)
    resized = upstream.counts_resized_requests and bool(pod.spec.node_name)
    return amounts(pod_requests(pod, pod_level=upstream.counts_pod_level_resources, resized=resized))


def scheduler_requests(pod: Pod, upstream: Upstream) -> Amounts:
    return keys.with_current_names(written_requests(pod, upstream))


def pod_info(pod: Pod, upstream: Upstream) -> PodInfo:
    spec, metadata = pod.spec, pod.metadata
    written = written_requests(pod, upstream)
    record = PodInfo(
        metadata.namespace, metadata.name, keys.with_current_names(written), metadata.labels, spec.priority or 0
    )
    record.terminating, record.gang = metadata.deletion_timestamp is not None, membership(metadata)
    if started := pod.status.start_time:
        record.started_at = int(started.timestamp())
    for container in spec.containers:
        if container.ports:
            record.ports += tuple(container.ports)
    if spec.affinity:
        record.anti_affinity = tuple(spec.anti_affinity_terms)
        record.weighted_terms = (*spec.preferred_terms, *(PreferredPods(0, term) for term in spec.affinity_terms))
    record.unstated, record.is_composite = unstated_requests(pod), spec.resources is not None
    if (
        spec.resources
        or pod.status.container_statuses
        or pod.status.init_container_statuses
        or record.requests != written
    ):
        formulas = ((pod_level, resized) for pod_level in (False, True) for resized in (False, True))
        record.variants = {_variant(p, r): amounts(pod_requests(pod, pod_level=p, resized=r)) for p, r in formulas}
    if spec.init_containers:
        record.is_composite |= any(container.is_sidecar for container in spec.init_containers)
        record.sidecar_ports = tuple(port for c in spec.init_containers if c.is_sidecar for port in c.ports)
    if spec.volumes:
        record.claims = tuple(filter(None, (volume.claim_name(metadata.name) for volume in spec.volumes)))
        record.disks = tuple(volume for volume in spec.volumes if volume.is_disk)
    if annotations := metadata.annotations:
        allocated = gojson.decode_or_none(annotations.get(keys.RESERVATION_ALLOCATED), ObjectReference)
        record.assigned_to = allocated.uid if allocated else ""
        record.network_selector = annotations.get(NETWORK_SELECTOR, "")
        record.pin, record.devices = pin_of(metadata), held_shares(annotations)
        record.wishes = {key: annotations[key] for key in _WISHES if key in annotations} or None
    return record


def bound_pod_info(pod: Pod, upstream: Upstream) -> PodInfo:
    record, owners = pod_info(pod, upstream), pod.metadata.owner_references
    kind, name = workload_of(pod.metadata)
    if kind == "Deployment":
        record.deployment = intern(name)
    if not record.terminating and "Node" not in [owner.kind for owner in owners]:
        annotations = pod.metadata.annotations and unplaced_annotations(pod)
        alike = record.namespace, owners or record.name, annotations, pod.spec.containers, pod.spec.init_containers
        record.template = intern(blake2b(msgspec.json.encode(alike), digest_size=7).hexdigest())
    return record


def unplaced_annotations(pod: Pod) -> dict[str, str]:
    """Less those in which the scheduler recorded what it gave the pod."""
    return {key: text for key, text in pod.metadata.annotations.items() if key not in _OF_ITS_PLACE}


def _variant(pod_level: bool, resized: bool) -> str:
    return "pod-level " * pod_level + ("status" if resized else "spec")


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


def reserve_pod_info(reservation: Reservation, upstream: Upstream) -> PodInfo:
    record = pod_info(reserve_pod(reservation), upstream)
    record.requests = record.requests | amounts_of(reservation.status.allocatable)
    record.reservation_uid = reservation.metadata.uid or reservation.name
    record.is_reserve_pod, record.gang, record.variants = True, None, None
    return record
