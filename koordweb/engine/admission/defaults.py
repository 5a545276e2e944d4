"""What the API server fills in: requests, host ports, LimitRanges' defaults, the priority and the RuntimeClass."""

from collections.abc import Iterable

import msgspec

from koordweb.engine.admission import limit_ranges
from koordweb.engine.admission.record import Admission, Json, unread, unreadable
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.limits import RuntimeClass
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.policies import PriorityClass
from koordweb.kube.quantity import canonical, exact, round_up
from koordweb.kube.requests import pod_requests

_BUILT_IN_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_PREEMPTS = "PreemptLowerPriority"
_NODE_TAINT = "node.kubernetes.io/"
_EVICTING = ("not-ready", "unreachable")
_DAEMON_TOLERATIONS = {
    **dict.fromkeys(_EVICTING, "NoExecute"),
    **dict.fromkeys(("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"), "NoSchedule"),
}


def tolerate_as_daemon(spec: Json) -> None:
    """A DaemonSet's controller adds these to every pod, whatever the template says."""
    taints = _DAEMON_TOLERATIONS | ({"network-unavailable": "NoSchedule"} if spec.get("hostNetwork") else {})
    added = [{"key": _NODE_TAINT + key, "operator": "Exists", "effect": effect} for key, effect in taints.items()]
    spec["tolerations"] = [*spec.get("tolerations", ()), *added]


def fill_in(admission: Admission, cluster: ClusterState, *, again: bool = False) -> None:
    """It runs `again` on a pod that a webhook has changed."""
    with admission.step(Message("admission.by-limit")):
        for container in admission.containers:
            request_limits(container, container.get("resources", {}).get("limits", {}))
        _request_pod_limits(admission)
    with admission.step(Message("admission.by-host-network")):
        open_host_ports(admission)
    limit_ranges.fill_in(admission, cluster)
    _priority(admission, cluster, again)
    _tolerate_lost_nodes(admission.spec)
    _runtime_class(admission, cluster)


def open_host_ports(admission: Admission) -> None:
    for container in admission.containers if admission.spec.get("hostNetwork") else ():
        for port in container.get("ports", ()):
            if not port.get("hostPort") and isinstance(port.get("containerPort"), int):
                port["hostPort"] = port["containerPort"]


def request_limits(holder: Json, names: Iterable[str]) -> None:
    resources = holder.get("resources", {})
    for name in names:
        if name in resources.get("limits", {}):
            resources.setdefault("requests", {}).setdefault(name, resources["limits"][name])


def _request_pod_limits(admission: Admission) -> None:
    """A pod with limits of its own requests what its containers do, and failing that its limit."""
    resources = admission.spec.get("resources", {})
    if not resources.get("limits"):
        return
    asked = pod_requests(Pod(spec=msgspec.structs.replace(admission.pod().spec, overhead={})), pod_level=False)
    for name in (name for name in (keys.CPU, keys.MEMORY) if name in asked):
        resources.setdefault("requests", {}).setdefault(name, canonical(name, round_up(name, asked[name])))
    request_limits(admission.spec, resources["limits"])


def _tolerate_lost_nodes(spec: Json) -> None:
    """Every pod gains these, so they are not shown as rewrites."""
    own = spec.get("tolerations", [])
    tolerated = {t.get("key", "") for t in own if t.get("effect", "") in ("", "NoExecute")}
    spec["tolerations"] = own + [
        {"key": _NODE_TAINT + key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _EVICTING
        if tolerated.isdisjoint(("", _NODE_TAINT + key))
    ]


def priority_class(name: str, cluster: ClusterState) -> PriorityClass | None:
    built_in = PriorityClass(value=_BUILT_IN_CLASSES[name]) if name in _BUILT_IN_CLASSES else None
    return cluster.objects.get(PriorityClass, name) or built_in


def apply_priority(spec: Json, name: str, found: PriorityClass) -> None:
    spec |= {"priorityClassName": name, "priority": found.value}
    if found.preemption_policy == "Never" or "preemptionPolicy" in spec:
        spec["preemptionPolicy"] = found.preemption_policy or _PREEMPTS


def _priority(admission: Admission, cluster: ClusterState, again: bool) -> None:
    spec, known = admission.spec, cluster.objects.of(PriorityClass)
    default = min((found for found in known if found.global_default), key=lambda found: found.value, default=None)
    name = spec.get("priorityClassName") or (default.name if default else "")
    found = priority_class(name, cluster)
    gaps = [*unread("PriorityClass", cluster), *unreadable("PriorityClass", cluster)]
    if not found and (gaps or not known):
        # Neither the class nor the global default can be seen, so a priority is taken as it is written.
        if "priority" not in spec:
            admission.doubt(*gaps or ([Message("admission.no-priority-classes", name=name)] if name else []))
        return
    if name and not found:
        admission.refuse(Message("admission.no-priority-class", name=name, known=[found.name for found in known]))
        return
    due: Json = {
        "priority": found.value if found else 0,
        "preemptionPolicy": (found and found.preemption_policy) or _PREEMPTS,
    }
    # The first pass has set both, though only what differs from these is written down.
    own: Json = {"priority": 0, "preemptionPolicy": _PREEMPTS} | spec if again else spec
    for field in (field for field in due if own.get(field, due[field]) != due[field]):
        admission.refuse(Message("admission.priority-differs", field=field, own=own[field], due=due[field]))
    if found:
        with admission.step(Message("admission.by-object", object=Reference("PriorityClass", name))):
            apply_priority(spec, name, found)


def _runtime_class(admission: Admission, cluster: ClusterState) -> None:
    spec, name = admission.spec, admission.spec.get("runtimeClassName", "")
    found, known = cluster.objects.get(RuntimeClass, name), cluster.objects.of(RuntimeClass)
    gaps = [*unread("RuntimeClass", cluster), *unreadable("RuntimeClass", cluster)]
    if name and not found:
        if known and not gaps:
            admission.refuse(Message("admission.no-runtime-class", name=name, known=[found.name for found in known]))
        elif "overhead" not in spec:
            admission.doubt(Message("admission.runtime-class-unknown", name=name), *gaps)
        return
    overhead = found.overhead.pod_fixed if found and found.overhead else {}
    # Of a pod that has been stored, the overhead is kept and the name of its class is not.
    was_stored = not name and "creationTimestamp" in admission.written["metadata"]
    if spec.get("overhead") and not was_stored and exact(spec["overhead"]) != exact(overhead):
        admission.refuse(Message("admission.overhead-differs" if overhead else "admission.overhead-without-class"))
    if not found:
        return
    named = Reference("RuntimeClass", name)
    with admission.step(Message("admission.by-object", object=named)):
        if overhead:
            spec["overhead"] = spec.get("overhead") or dict(overhead)
        for key, value in found.scheduling.node_selector.items():
            if (own := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
                admission.refuse(Message("admission.selector-differs", object=named, key=key, own=own, due=value))
        for toleration in msgspec.to_builtins(found.scheduling.tolerations):
            spec["tolerations"] += [] if toleration in spec["tolerations"] else [toleration]
