"""How a change to a pod is really made: in place, through the workload that owns it, or by recreating it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from koordweb.engine.remedies.patches import parts_of, patched, pointer, put
from koordweb.kube import keys, kubectl
from koordweb.kube.changes import Change, Operation
from koordweb.kube.components import MANAGER, Deployment
from koordweb.kube.messages import Message, Reference
from koordweb.kube.objects import Objects
from koordweb.kube.owners import WITH_TEMPLATES, workload_of
from koordweb.kube.pods import Container, Pod
from koordweb.kube.policies import ClusterColocationProfile, Namespace
from koordweb.kube.selectors import Toleration
from koordweb.kube.translation import translated_names

_TEMPLATE, _TOLERATIONS, _GATES = "/spec/template", "/spec/tolerations", "/spec/schedulingGates"
_MUTABLE = (
    _TOLERATIONS,
    _GATES,
    *(pointer("metadata", "annotations", key) for key in (keys.RESERVATION_AFFINITY, keys.EXACT_MATCH)),
)
"""What the API server lets change, and the scheduler reads again on its next attempt."""
_UNTRANSLATED = {translated: plain for kind in (keys.BATCH, keys.MID) for plain, translated in kind.items()}
_EXPANDED = (keys.GPU_CORE, keys.GPU_MEMORY_RATIO, keys.GPU_SHARED)
"""What the webhook makes of `koordinator.sh/gpu`."""
_ALL_AT_ONCE = {"strategy": {"type": "Recreate", "rollingUpdate": None}}


@dataclass(frozen=True)
class Delivery:
    commands: list[str] = field(default_factory=list)
    note: Message | None = None
    deletions: list[str] = field(default_factory=list)
    """Commands that wait until every template has been changed."""


def deliver(pod: Pod, change: Change, objects: Objects, *, is_in_gang: bool) -> Delivery:
    kind, name = workload_of(pod.metadata)
    workload = Reference(kind, name, pod.namespace)
    if all(operation["path"].startswith(_MUTABLE) for operation in change.patch):
        note = Message("delivery.in-place", kind=kind, workload=workload)
        is_lasting = any(operation["path"] != _GATES for operation in change.patch)
        return Delivery([kubectl.json_patch(change)], note if kind and is_lasting else None)
    profiles = _profiles_matching(pod, objects)
    if imposing := [p.name for p in profiles if any(_imposes(p, pod, operation) for operation in change.patch)]:
        return Delivery(note=Message("delivery.profile", profile=Reference("ClusterColocationProfile", imposing[0])))
    if kind not in WITH_TEMPLATES:
        code = "delivery.recreate-job" if kind == "Job" else "delivery.recreate-owned" if kind else "delivery.recreate"
        return Delivery(note=Message(code, kind=kind, workload=workload))
    manager = next((found for found in objects.of(Deployment) if found.role == MANAGER), Deployment())
    translated = translated_names(pod, profiles, manager)
    if any(_resizes(operation) and parts_of(operation["path"])[-1] in translated for operation in change.patch):
        return Delivery(note=Message("delivery.limit-range"))
    spec = _merge_patch(pod, change.patch, translated)
    code = "delivery.replica-set" if kind == "ReplicaSet" else "delivery.template"
    if kind == "Deployment" and is_in_gang:
        code, spec = "delivery.all-at-once", spec | _ALL_AT_ONCE
    note = Message(code, kind=kind, workload=workload)
    bodies = ({"spec": spec} if spec else None, list(_in_template(pod, change.patch)))
    commands = [kubectl.patch(kind, pod.namespace, name, body) for body in bodies if body]
    # A ReplicaSet replaces no pod by itself, and a StatefulSet's rollout waits for the pending one for ever.
    is_stuck = kind in ("ReplicaSet", "StatefulSet")
    return Delivery(commands, note, [kubectl.delete("Pod", pod.namespace, pod.name)] if is_stuck else [])


def while_gang_is_gone(members: list[Pod], deliveries: list[Delivery]) -> list[Delivery]:
    """The same deliveries, for a change that the scheduler reads only from the first member of a new gang."""
    sizes, namespace = Counter(workload_of(pod.metadata) for pod in members), members[0].namespace
    kinds = [kind for kind, _ in sizes]
    if not all(d.commands for d in deliveries) or not set(kinds) <= {"Deployment", "StatefulSet", "ReplicaSet"}:
        notes = [Delivery(note=delivery.note) for delivery in deliveries if not delivery.commands]
        return [*notes, Delivery(note=Message("delivery.delete-gang"))]
    if kinds == ["Deployment"]:
        return deliveries
    pods = (f"pod/{pod.name}" for pod in members)
    commands = [
        *(_scale(kind, namespace, name, size, 0) for (kind, name), size in sizes.items()),
        kubectl.command("wait", "--for=delete", *pods, f"--namespace={namespace}"),
        *(command for delivery in deliveries for command in delivery.commands),
        *(_scale(kind, namespace, name, 0, size) for (kind, name), size in sizes.items()),
    ]
    return [Delivery(commands, Message("delivery.scale-recreating" if "Deployment" in kinds else "delivery.scale"))]


def _scale(kind: str, namespace: str, name: str, before: int, after: int) -> str:
    expected: dict[str, object] = {"/spec/replicas": before}
    if kind == "StatefulSet" and not after:
        expected["/spec/persistentVolumeClaimRetentionPolicy/whenScaled"] = "Retain"
    tests = [{"op": "test", "path": path, "value": value} for path, value in expected.items()]
    return kubectl.patch(kind, namespace, name, [*tests, put(after, "spec", "replicas")])


def _profiles_matching(pod: Pod, objects: Objects) -> list[ClusterColocationProfile]:
    """Those that will rewrite its successor, going by the labels that this pod ended up with."""
    namespace = objects.get(Namespace, pod.namespace) or Namespace()
    return [
        profile
        for profile in objects.of(ClusterColocationProfile)
        if (profile.spec.selector is None or profile.spec.selector.matches(pod.metadata.labels))
        and ((wanted := profile.spec.namespace_selector) is None or wanted.matches(namespace.metadata.labels))
    ]


def _imposes(profile: ClusterColocationProfile, pod: Pod, operation: Operation) -> bool:
    """Whether the profile writes the field again in each new pod."""
    spec, parts = profile.spec, parts_of(operation["path"])
    written = {
        "labels": [*spec.labels, *spec.label_keys_mapping.values(), *([keys.QOS_CLASS] if spec.qos_class else [])],
        "annotations": [*spec.annotations, *spec.annotation_keys_mapping.values()],
    }
    if operation["path"] in (pointer("metadata", part, key) for part, names in written.items() for key in names):
        return True
    if _resizes(operation):
        name = _containers(pod)[parts[1]][int(parts[2])].name
        listed = _follow(spec.patch, parts[:2])
        named = (c for c in listed if isinstance(c, dict) and c.get("name") == name) if isinstance(listed, list) else ()
        return any(_follow(c, [*parts[3:5], r]) for c in named for r in (parts[5], _source_of(parts[5])))
    return bool(_follow(spec.patch, parts))


def _follow(patch: Any, parts: list[str]) -> Any:
    """What a merge patch holds at a path. It ends at a list, which such a patch replaces whole."""
    for part in parts:
        patch = patch.get(part) if isinstance(patch, dict) else patch
    return patch


def _containers(pod: Pod) -> dict[str, list[Container]]:
    return {"containers": pod.spec.containers, "initContainers": pod.spec.init_containers}


def _source_of(resource: str) -> str:
    """The name from which the webhook may have made this one."""
    return keys.GPU if resource in _EXPANDED else _UNTRANSLATED.get(resource, resource)


def _merge_patch(pod: Pod, operations: list[Operation], translated: Mapping[str, str]) -> dict[str, Any]:
    """For what no path is sure to reach, since a webhook may have added containers and gates to the template's."""
    resizing = list(filter(_resizes, operations))
    containers = _containers(patched(pod, resizing))
    merged: dict[str, dict[str, dict[str, Any]]] = {}
    for operation in resizing:
        _, group, at, _, bound, resource = parts_of(operation["path"])
        container = containers[group][int(at)]
        written = merged.setdefault(group, {}).setdefault(container.name, {"name": container.name, "resources": {}})
        for side, amounts in _as_written(container, bound, resource, translated).items():
            written["resources"].setdefault(side, {}).update(amounts)
    spec: dict[str, Any] = {group: list(named.values()) for group, named in merged.items()}
    if any(operation["path"] == _GATES for operation in operations):
        spec["schedulingGates"] = None
    return {"template": {"spec": spec}} if spec else {}


def _as_written(
    container: Container, bound: str, resource: str, translated: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """What a template must say for the webhook to make this amount of it, whichever name the template has now."""
    sides = {"requests": container.resources.requests, "limits": container.resources.limits}
    source, value = _source_of(resource), sides[bound][resource]
    if translated.get(source) == resource:
        return {bound: {source: f"{value}m" if source == keys.CPU else value}}
    if any(source in amounts for amounts in sides.values()):
        return {bound: {resource: value}}
    # Left in the template, the other name would overwrite this one. All that was made of it is written out instead.
    return {
        side: {source: None} | {name: amount for name, amount in amounts.items() if _source_of(name) == source}
        for side, amounts in sides.items()
        if amounts
    }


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
