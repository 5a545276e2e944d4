"""A pod's requests and classes."""

from datetime import datetime

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.cpus import pinned_cpus
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.kube import cpulist, gojson, keys
from koordweb.kube.classes import Classes, classify
from koordweb.kube.messages import Message
from koordweb.kube.owners import workload_of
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
    workload: str | None
    """Its kind and name, as in `Deployment web`."""
    labels: dict[str, str]
    requests: Amounts
    priority_class: str
    qos_class: str
    derivation: Message
    """How the two classes were arrived at."""
    pinned_cpus: str
    reservation: str | None
    usage: Amounts | None = None
    """As koordlet last measured it. Given among a node's pods, and null for a pod without a metric."""


def pod_report(pod: Pod, installation: Installation, usage: Amounts | None = None) -> PodReport:
    found = classify(pod)
    allocated = gojson.decode_or_none(pod.metadata.annotations.get(keys.RESERVATION_ALLOCATED), ObjectReference)
    return PodReport(
        namespace=pod.namespace,
        name=pod.name,
        node=pod.node or None,
        phase=pod.phase,
        created_at=pod.metadata.creation_timestamp,
        scheduler=installation.scheduler_name(pod),
        workload=" ".join(workload_of(pod.metadata)).strip() or None,
        labels=pod.metadata.labels,
        requests=scheduler_requests(pod, installation.scheduler.release.upstream),
        priority_class=found.priority_class,
        qos_class=found.qos_class,
        derivation=Message("common.paragraph", parts=[_qos_derivation(found), _priority_derivation(found)]),
        pinned_cpus=cpulist.render(pinned_cpus(pod.metadata)),
        reservation=allocated.name if allocated else None,
        usage=usage,
    )


def _qos_derivation(found: Classes) -> Message:
    qos, label = found.qos_class, found.ignored_qos_label
    if found.qos_origin == "label":
        return Message("report.qos-from-label", qos=qos)
    code = "report.qos-without-label" if label is None else "report.qos-despite-label"
    return Message(code, qos=qos, kubernetes_qos=found.kubernetes_qos, label=label or "")


def _priority_derivation(found: Classes) -> Message:
    name, qos, priority = found.priority_class, found.qos_class, found.priority or 0
    if found.priority_origin == "label":
        return Message("report.priority-from-label", name=name)
    if found.priority_origin == "priority":
        return Message("report.priority-from-number", name=name, priority=priority)
    if (label := found.ignored_priority_label) is not None:
        return Message("report.priority-despite-label", name=name, qos=qos, label=label)
    code = "report.priority-despite-number" if priority else "report.priority-by-default"
    return Message(code, name=name, qos=qos, priority=priority)
