"""How a change to a pod is really made: in place, through the workload that owns it, or by recreating it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from koordweb.engine.objects import Objects
from koordweb.engine.remedies import kubectl
from koordweb.engine.remedies.patches import parts_of, pointer
from koordweb.engine.reports.remedies import Change, Operation
from koordweb.kube import keys
from koordweb.kube.owners import WITH_TEMPLATES, workload_of
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ClusterColocationProfile, Namespace
from koordweb.kube.selectors import Toleration

_TEMPLATE, _TOLERATIONS, _GATES = "/spec/template", "/spec/tolerations", "/spec/schedulingGates"
_MUTABLE = (
    _TOLERATIONS,
    _GATES,
    *(pointer("metadata", "annotations", key) for key in (keys.RESERVATION_AFFINITY, keys.EXACT_MATCH)),
)
"""What the API server lets change, and the scheduler reads again on its next attempt."""
_UNTRANSLATED = {translated: plain for kind in (keys.BATCH, keys.MID) for plain, translated in kind.items()}
_SKIPS_TRANSLATION = "config.koordinator.sh/skip-update-resources"


@dataclass(frozen=True)
class Delivery:
    commands: list[str] = field(default_factory=list)
    note: str = ""
    deletions: list[str] = field(default_factory=list)
    """Commands that wait until every template has been changed."""


def deliver(pod: Pod, change: Change, objects: Objects) -> Delivery:
    kind, name = workload_of(pod.metadata)
    if all(operation["path"].startswith(_MUTABLE) for operation in change.patch):
        note = f"This changes only the pods that exist; make the same change in {kind} {name} for later ones."
        is_lasting = any(operation["path"] != _GATES for operation in change.patch)
        return Delivery([kubectl.json_patch(change)], note if kind and is_lasting else "")
    profiles = _profiles_matching(pod, objects)
    if imposing := [p.name for p in profiles if any(_imposes(p, operation) for operation in change.patch)]:
        return Delivery(
            note=f"ClusterColocationProfile {imposing[0]} sets this: change it there, and recreate the pod."
        )
    if kind not in WITH_TEMPLATES:
        return Delivery(note=_recreation(kind, name))
    bodies = (_merge_patch(pod, change.patch, profiles), list(_in_template(pod, change.patch)))
    commands = [kubectl.patch(kind, pod.namespace, name, body) for body in bodies if body]
    note = f"Pods are immutable, so the command changes {kind} {name}, which then replaces its pods."
    if kind == "ReplicaSet":
        note = f"Pods are immutable, so the commands change ReplicaSet {name} and replace this pod."
    # A ReplicaSet replaces no pod by itself, and a StatefulSet's rollout waits for the pending one for ever.
    is_stuck = kind in ("ReplicaSet", "StatefulSet")
    return Delivery(commands, note, [kubectl.delete("Pod", pod.namespace, pod.name)] if is_stuck else [])


def _profiles_matching(pod: Pod, objects: Objects) -> list[ClusterColocationProfile]:
    """Those that will rewrite its successor, going by the labels that this pod ended up with."""
    namespace = objects.get(Namespace, pod.namespace) or Namespace()
    return [
        profile
        for profile in objects.of(ClusterColocationProfile)
        if (profile.spec.selector is None or profile.spec.selector.matches(pod.metadata.labels))
        and ((wanted := profile.spec.namespace_selector) is None or wanted.matches(namespace.metadata.labels))
    ]


def _imposes(profile: ClusterColocationProfile, operation: Operation) -> bool:
    labels = [*profile.spec.labels, *([keys.QOS_CLASS] if profile.spec.qos_class else [])]
    paths = [pointer("metadata", "labels", key) for key in labels]
    return operation["path"] in paths + [pointer("metadata", "annotations", key) for key in profile.spec.annotations]


def _recreation(kind: str, name: str) -> str:
    if kind == "Job":
        return f"A Job's template is immutable, so Job {name} must be recreated with this change."
    if kind:
        return f"The pod must be recreated: make this change in {kind} {name}, which owns it."
    return "A pod cannot be changed in this way, so it must be recreated with this change."


def _merge_patch(pod: Pod, operations: list[Operation], profiles: list[ClusterColocationProfile]) -> dict[str, Any]:
    """For what no path is sure to reach, since a webhook may have added containers and gates to the template's."""
    is_translated = bool(profiles) and not any(_SKIPS_TRANSLATION in p.metadata.annotations for p in profiles)
    containers = {"containers": pod.spec.containers, "initContainers": pod.spec.init_containers}
    merged: dict[str, dict[str, dict[str, Any]]] = {}
    for operation in filter(_resizes, operations):
        _, group, at, _, bound, resource = parts_of(operation["path"])
        name, value = containers[group][int(at)].name, operation["value"]
        container = merged.setdefault(group, {}).setdefault(name, {"name": name, "resources": {}})
        if is_translated and resource in _UNTRANSLATED:
            # The webhook overwrites the batch or mid name from the plain one, whichever the template has.
            resource = _UNTRANSLATED[resource]
            value += "m" if resource == keys.CPU else ""
        container["resources"].setdefault(bound, {})[resource] = value
    spec: dict[str, Any] = {group: list(named.values()) for group, named in merged.items()}
    if any(operation["path"] == _GATES for operation in operations):
        spec["schedulingGates"] = None
    return {"spec": {"template": {"spec": spec}}} if spec else {}


def _resizes(operation: Operation) -> bool:
    return str(operation["path"]).startswith(("/spec/containers/", "/spec/initContainers/"))


def _in_template(pod: Pod, operations: list[Operation]) -> Iterator[Operation]:
    has_list = not all(map(_is_injected, pod.spec.tolerations))
    for operation in (operation for operation in operations if not _resizes(operation) and operation["path"] != _GATES):
        if operation["path"] == f"{_TOLERATIONS}/-" and not has_list:
            # The test fails, and nothing is lost, if the template has tolerations after all.
            yield {"op": "test", "path": _TEMPLATE + _TOLERATIONS, "value": None}
            yield {"op": "add", "path": _TEMPLATE + _TOLERATIONS, "value": []}
            has_list = True
        yield operation | {"path": _TEMPLATE + operation["path"]}


def _is_injected(toleration: Toleration) -> bool:
    """Admission and the DaemonSet controller give pods these, which their templates lack."""
    return toleration.key.startswith("node.kubernetes.io/") and toleration.operator == "Exists"
