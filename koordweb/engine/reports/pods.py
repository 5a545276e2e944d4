"""A pod's requests and classes."""

from datetime import datetime

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.cpus import pinned_cpus
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.kube import cpulist, gojson, keys
from koordweb.kube.classes import Classes, classify
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import ObjectReference


class PodReport(msgspec.Struct):
    namespace: str
    name: str
    node: str | None
    phase: str
    created_at: datetime | None
    scheduler: str
    labels: dict[str, str]
    requests: Amounts
    priority_class: str
    qos_class: str
    derivation: str
    """How the two classes were arrived at."""
    pinned_cpus: str
    reservation: str | None


def pod_report(pod: Pod, installation: Installation) -> PodReport:
    found = classify(pod)
    allocated = gojson.decode_or_none(pod.metadata.annotations.get(keys.RESERVATION_ALLOCATED), ObjectReference)
    return PodReport(
        namespace=pod.namespace,
        name=pod.name,
        node=pod.node or None,
        phase=pod.phase,
        created_at=pod.metadata.creation_timestamp,
        scheduler=installation.scheduler_name(pod),
        labels=pod.metadata.labels,
        requests=scheduler_requests(pod, installation.scheduler.release.upstream),
        priority_class=found.priority_class,
        qos_class=found.qos_class,
        derivation=f"{_qos_derivation(found)} {_priority_derivation(found)}",
        pinned_cpus=cpulist.render(pinned_cpus(pod.metadata)),
        reservation=allocated.name if allocated else None,
    )


def _qos_derivation(found: Classes) -> str:
    if found.qos_origin == "label":
        return f"{found.qos_class} from its QoS label."
    label = "no QoS label" if found.ignored_qos_label is None else f"QoS label {found.ignored_qos_label!r} is no class"
    return f"{found.qos_class} by default for a {found.kubernetes_qos} pod ({label})."


def _priority_derivation(found: Classes) -> str:
    if found.priority_origin == "label":
        return f"{found.priority_class} from its priority-class label."
    if found.priority_origin == "priority":
        return f"{found.priority_class} from priority {found.priority}."
    if found.ignored_priority_label is not None:
        cause = f"priority-class label {found.ignored_priority_label!r} is no class"
    else:
        cause = f"priority {found.priority} is in no class's range" if found.priority else "no priority class"
    return f"{found.priority_class} by default for QoS {found.qos_class} ({cause})."
