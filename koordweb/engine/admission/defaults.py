"""A pod on its way in: what the API server does to it, and a record of every field that changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.workloads import Json, Workload
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.kinds import KINDS
from koordweb.kube.pods import Pod
from koordweb.kube.policies import PriorityClass

_BUILT_IN_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_DAEMON_TOLERATIONS = {
    **dict.fromkeys(("not-ready", "unreachable"), "NoExecute"),
    **dict.fromkeys(("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"), "NoSchedule"),
}


class Rewrite(msgspec.Struct):
    """One field of the pod that admission would change. Null is absent."""

    by: str
    field: str
    before: Any
    after: Any


@dataclass
class Admission:
    written: Json
    rewrites: list[Rewrite] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """Why the pod would not be created at all."""
    unchecked: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    @property
    def spec(self) -> Json:
        spec: Json = self.written["spec"]
        return spec

    @property
    def containers(self) -> list[Json]:
        return [*self.spec.get("containers", ()), *self.spec.get("initContainers", ())]

    def pod(self) -> Pod:
        pod = KINDS["Pod"].read(msgspec.json.encode(self.written))
        if not isinstance(pod, Pod):
            raise ValueError(str(pod))
        return pod

    @contextmanager
    def step(self, by: str) -> Iterator[None]:
        before = dict(_leaves(self.written))
        yield
        after = dict(_leaves(self.written))
        changed = (path for path in {**before, **after} if before.get(path) != after.get(path))
        self.rewrites += [Rewrite(by, path, before.get(path), after.get(path)) for path in changed]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def api_server_defaults(admission: Admission, workload: Workload, cluster: ClusterState) -> None:
    spec = admission.spec
    if workload.kind == "DaemonSet":
        # Its controller adds these to every pod, whatever the template says, so they are not shown as rewrites.
        keys = _DAEMON_TOLERATIONS | ({"network-unavailable": "NoSchedule"} if workload.on_host_network else {})
        added = [
            {"key": f"node.kubernetes.io/{k}", "operator": "Exists", "effect": effect} for k, effect in keys.items()
        ]
        spec["tolerations"] = [*spec.get("tolerations", ()), *added]
    with admission.step("The API server, for a limit without a request"):
        for container in admission.containers:
            request_limits(container, container.get("resources", {}).get("limits", {}))
    with admission.step("The API server, for hostNetwork"):
        open_host_ports(admission)
    _priority(admission, workload, cluster)
    if spec.get("runtimeClassName") and "overhead" not in spec:
        admission.unchecked.append(
            "Its RuntimeClass may add overhead and a node selector, and koordweb does not read it."
        )
    if not all(container.get("resources", {}).get("requests") for container in admission.containers):
        admission.assumptions.append("A container has no requests. If its namespace has a LimitRange, that adds some.")


def open_host_ports(admission: Admission) -> None:
    for container in admission.containers if admission.spec.get("hostNetwork") else ():
        for port in container.get("ports", ()):
            if not port.get("hostPort") and isinstance(port.get("containerPort"), int):
                port["hostPort"] = port["containerPort"]


def request_limits(container: Json, names: Any) -> None:
    resources = container.get("resources", {})
    for name in names:
        if name in resources.get("limits", {}):
            resources.setdefault("requests", {}).setdefault(name, resources["limits"][name])


def priority_class(name: str, cluster: ClusterState) -> PriorityClass | None:
    built_in = PriorityClass(value=_BUILT_IN_CLASSES[name]) if name in _BUILT_IN_CLASSES else None
    return cluster.objects.get(PriorityClass, name) or built_in


def apply_priority(spec: Json, name: str, found: PriorityClass) -> None:
    spec |= {"priorityClassName": name, "priority": found.value}
    if found.preemption_policy and (found.preemption_policy == "Never" or "preemptionPolicy" in spec):
        spec["preemptionPolicy"] = found.preemption_policy


def _priority(admission: Admission, workload: Workload, cluster: ClusterState) -> None:
    spec, known = admission.spec, cluster.objects.of(PriorityClass)
    default = min((found for found in known if found.global_default), key=lambda found: found.value, default=None)
    name = spec.get("priorityClassName") or (default.name if default and "priority" not in spec else "")
    found, unread = priority_class(name, cluster), cluster.installation.unread.get("PriorityClass")
    if unread and not found and "priority" not in spec:
        # A pod that names no class gets the global default, if there is one.
        admission.unchecked.append(unread)
    elif not name:
        return
    elif found:
        with admission.step(f"PriorityClass {name}"):
            apply_priority(spec, name, found)
    elif "priority" in spec:
        return
    elif known:
        cause = f"the cluster has no PriorityClass {name}. It has {', '.join(found.name for found in known)}"
        raise BadQuestion(f"{workload.spec_field}.priorityClassName", cause, workload.document)
    else:
        admission.unchecked.append(f"No PriorityClasses are at hand, so the priority of class {name} is unknown.")
