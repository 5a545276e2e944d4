"""A pod's Koordinator priority class and QoS class, and how each was arrived at."""

from functools import lru_cache

import msgspec

from koordweb.kube import keys
from koordweb.kube.pods import Pod, Resources
from koordweb.kube.quantity import Exact, exact, total

PROD, MID, BATCH, FREE = "koord-prod", "koord-mid", "koord-batch", "koord-free"
PRIORITY_BANDS = {9: PROD, 7: MID, 5: BATCH, 3: FREE}
"""By thousands of `spec.priority`."""
QOS_CLASSES = ("LSE", "LSR", "LS", "BE", "SYSTEM")
_DEFAULT_QOS = {"Guaranteed": "LSR", "Burstable": "LS", "BestEffort": "BE"}


class Classes(msgspec.Struct, frozen=True, gc=False):
    priority_class: str
    priority_origin: str
    """`label`, `priority` (the band of `spec.priority`) or `default` (from the QoS class)."""
    qos_class: str
    qos_origin: str
    """`label`, or `default` (from the Kubernetes class)."""
    kubernetes_qos: str
    priority: int | None
    ignored_priority_label: str | None = None
    ignored_qos_label: str | None = None


def classify(pod: Pod) -> Classes:
    labels, kubernetes_qos = pod.metadata.labels, pod.status.qos_class or _kubernetes_qos(pod)
    return _classes(kubernetes_qos, labels.get(keys.QOS_CLASS), labels.get(keys.PRIORITY_CLASS), pod.spec.priority)


@lru_cache(maxsize=1024)
def _classes(kubernetes_qos: str, qos_label: str | None, priority_label: str | None, priority: int | None) -> Classes:
    labelled_qos = qos_label if qos_label in QOS_CLASSES else None
    qos = labelled_qos or _DEFAULT_QOS.get(kubernetes_qos, "LS")
    if priority_label is not None:
        # Even a misspelt label hides spec.priority.
        explicit, origin = priority_label if priority_label in PRIORITY_BANDS.values() else None, "label"
    else:
        explicit, origin = PRIORITY_BANDS.get((priority or 0) // 1000), "priority"
    return Classes(
        priority_class=explicit or (BATCH if qos == "BE" else PROD),
        priority_origin=origin if explicit else "default",
        qos_class=qos,
        qos_origin="label" if labelled_qos else "default",
        kubernetes_qos=kubernetes_qos,
        priority=priority,
        ignored_priority_label=None if explicit else priority_label,
        ignored_qos_label=None if labelled_qos else qos_label,
    )


def _kubernetes_qos(pod: Pod) -> str:
    spec = pod.spec
    parts: list[Resources] = (
        [spec.resources] if spec.resources else [c.resources for c in (*spec.containers, *spec.init_containers)]
    )
    requests = [_positive(exact(part.requests)) for part in parts]
    limits = [_positive(exact(part.limits)) for part in parts]
    if not any(requests) and not any(limits):
        return "BestEffort"
    return (
        "Guaranteed" if all(len(limit) == 2 for limit in limits) and total(requests) == total(limits) else "Burstable"
    )


def _positive(resources: Exact) -> Exact:
    return {name: resources[name] for name in (keys.CPU, keys.MEMORY) if resources.get(name, 0) > 0}
