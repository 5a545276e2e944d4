"""The values that the API server refuses in a pod or its controller, where they bear on scheduling.

The types of the fields have been checked before.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from koordweb.engine.admission.record import SIDES, Json
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import NANO, PATTERN, Exact, exact, nanos
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import LabelSelector, Requirement
from koordweb.kube.spelling import meant

Faults = Iterator[tuple[str, Message]]
"""Each a field's path, and what is wrong there."""

_REQUIRED, _PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
_PLAIN_RESOURCES = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_HUGE = "hugepages-"
_OF_LABELS = ("In", "NotIn", "Exists", "DoesNotExist")
_LEAST_MEMORY = 1024**2 * NANO
_NAME = re.compile(r"(?=.{1,253}\Z)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def controller_faults(kind: str, spec: Json) -> Faults:
    if kind == "Job":
        yield from _within(spec, "spec", "completions", 0)
    if kind not in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        return
    if kind == "Deployment":
        yield from _one_of(spec.get("strategy", {}), "spec.strategy", "type", "", "Recreate", "RollingUpdate")
    yield from _one_of(spec.get("updateStrategy", {}), "spec.updateStrategy", "type", "", "OnDelete", "RollingUpdate")
    yield from _one_of(spec, "spec", "podManagementPolicy", "", "OrderedReady", "Parallel")
    yield from _label_selector(spec.get("selector", {}), "spec.selector")
    selector = msgspec.convert(spec.get("selector", {}), LabelSelector)
    if selector == LabelSelector():
        yield "spec.selector", Message("slip.no-selector", kind=kind)
    elif not selector.matches(spec.get("template", {}).get("metadata", {}).get("labels", {})):
        yield "spec.selector", Message("slip.selector-misses", selector=str(selector))


def pod_faults(pod: Json, at: str) -> Faults:
    """Of a pod or a template as it is written, less its resources. `at` is its path, with a dot after it."""
    spec = pod.get("spec", {})
    yield from _labels(pod.get("metadata", {}).get("labels", {}), f"{at}metadata.labels")
    at += "spec"
    if not spec.get("containers"):
        yield f"{at}.containers", Message("slip.no-containers")
    for field in ("nodeName", "priorityClassName", "runtimeClassName"):
        may_be_empty = field != "runtimeClassName"
        if field in spec and not (_NAME.fullmatch(spec[field]) if spec[field] else may_be_empty):
            yield f"{at}.{field}", Message("slip.bad-name", value=spec[field])
    yield from _one_of(spec, at, "preemptionPolicy", "PreemptLowerPriority", "Never")
    yield from _labels(spec.get("nodeSelector", {}), f"{at}.nodeSelector")
    yield from _affinity(spec.get("affinity", {}), f"{at}.affinity")
    yield from _ports(spec, at)
    for toleration, path in _each(spec, at, "tolerations"):
        yield from _toleration(toleration, path)
    for constraint, path in _each(spec, at, "topologySpreadConstraints"):
        yield from _spread(constraint, path)
    yield from _unique(spec, at, "topologySpreadConstraints", "topologyKey", "whenUnsatisfiable")
    for gate, path in _each(spec, at, "schedulingGates"):
        yield from _key(gate.get("name", ""), f"{path}.name")
    yield from _unique(spec, at, "schedulingGates", "name")
    for volume, path in _each(spec, at, "volumes"):
        if "persistentVolumeClaim" in volume:
            yield from _given(volume["persistentVolumeClaim"], f"{path}.persistentVolumeClaim", "claimName")
    yield from _unique(spec, at, "volumes", "name")


def stored_faults(pod: Json) -> Iterator[Message]:
    """Of a pod as defaults and webhooks have left it, which may have mended its resources or spoilt them."""
    spec = pod["spec"]
    faults = [*_labels(pod["metadata"].get("labels", {}), "metadata.labels"), *resource_faults(spec, "spec")]
    if spec.get("nodeName") and spec.get("schedulingGates"):
        faults.append(("spec.nodeName", Message("slip.gated-on-node")))
    return (Message("admission.at", place=path, cause=cause) for path, cause in faults)


def quantity_faults(spec: Json, at: str) -> Faults:
    """What the other checks of resources rely on."""
    lists = [(spec.get("overhead", {}), f"{at}.overhead")]
    lists += [(own.get(side, {}), f"{path}.{side}") for own, path in _resources(spec, at) for side in SIDES]
    for values, path in lists:
        for name, value in values.items():
            if not re.match(PATTERN, str(value)):
                yield f"{path}.{name}", Message("slip.no-quantity")


def resource_faults(spec: Json, at: str) -> Faults:
    for own, path in _resources(spec, at):
        requests, limits = (exact(own.get(side, {})) for side in SIDES)
        for side, values in zip(SIDES, (requests, limits), strict=True):
            for name, value in values.items():
                if cause := _amount_fault(name, value, requests | limits, is_of_pod=path == f"{at}.resources"):
                    yield f"{path}.{side}.{name}", cause
        for name, value in requests.items():
            if (is_extended(name) or name.startswith(_HUGE)) and value != limits.get(name):
                yield f"{path}.limits.{name}", Message("slip.limit-unequal")
            elif value > limits.get(name, value):
                yield f"{path}.requests.{name}", Message("slip.above-limit")
    if whole := spec.get("resources"):
        groups = {group: [_counted(c) for c in spec.get(group, ())] for group in ("containers", "initContainers")}
        asked = pod_requests(msgspec.convert({"spec": groups}, Pod))
        for name, value in exact(whole.get("requests", {})).items():
            if value < asked.get(name, 0):
                yield f"{at}.resources.requests.{name}", Message("slip.below-containers")
        for container, path in _each(spec, at, "containers"):
            for name, value in exact(container.get("resources", {}).get("limits", {})).items():
                if name in whole.get("limits", {}) and value > nanos(whole["limits"][name]):
                    yield f"{path}.resources.limits.{name}", Message("slip.above-pod-limit")


def oddities(spec: Json, at: str) -> Iterator[Message]:
    """What an API server may accept, and was hardly meant."""
    for container, place in _each(spec, at, "initContainers"):
        for path, cause in _one_of(container, place, "restartPolicy", "Always", "OnFailure", "Never"):
            yield Message("admission.at", place=path, cause=cause)
    for own, path in _resources(spec, at):
        for side in SIDES:
            for name in (keys.MEMORY, keys.BATCH_MEMORY, keys.MID_MEMORY):
                if 0 < nanos(value := own.get(side, {}).get(name, 0)) < _LEAST_MEMORY:
                    yield Message("slip.tiny-memory", field=f"{path}.{side}.{name}", value=str(value))


def _counted(container: Json) -> Json:
    requests = {name: str(value) for name, value in container.get("resources", {}).get("requests", {}).items()}
    return {"resources": {"requests": requests}, "restartPolicy": container.get("restartPolicy", "")}


def _resources(spec: Json, at: str) -> list[tuple[Json, str]]:
    holders = (*_each(spec, at, "containers", "initContainers"), (spec, at))
    return [(holder["resources"], f"{path}.resources") for holder, path in holders if "resources" in holder]


def _amount_fault(name: str, value: int, beside: Exact, *, is_of_pod: bool) -> Message | None:
    if is_of_pod and name not in (keys.CPU, keys.MEMORY) and not name.startswith(_HUGE):
        return Message("slip.not-pod-level")
    if not _is_key(name) or not ("/" in name or name in _PLAIN_RESOURCES or name.startswith(_HUGE)):
        guess = meant(name, _PLAIN_RESOURCES)
        return Message("slip.misspelt-resource", guess=guess) if guess else Message("slip.no-resource")
    if value < 0:
        return Message("slip.negative")
    if is_extended(name) and value % NANO:
        return Message("slip.fractional")
    if name.startswith(_HUGE):
        page = nanos(size) if re.match(PATTERN, size := name.removeprefix(_HUGE)) else 0
        if page <= 0 or value % page or beside.keys().isdisjoint((keys.CPU, keys.MEMORY)):
            return Message("slip.huge-pages")
    return None


def _ports(spec: Json, at: str) -> Faults:
    taken: set[tuple[int, str, str]] = set()
    for container, place in _each(spec, at, "containers", "initContainers"):
        is_init = not place.startswith(f"{at}.containers")
        # Init containers run one at a time.
        taken = set() if is_init else taken
        for port, path in _each(container, place, "ports"):
            yield from _within({"containerPort": 0} | port, path, "containerPort", 1, 65535)
            yield from _within(port, path, "hostPort", 0, 65535)
            yield from _one_of(port, path, "protocol", "", "TCP", "UDP", "SCTP")
            number = port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort"))
            if spec.get("hostNetwork") and not is_init and number != port.get("containerPort"):
                yield f"{path}.hostPort", Message("slip.host-network-port")
            if number and (identity := (number, port.get("protocol") or "TCP", port.get("hostIP", ""))) in taken:
                yield f"{path}.hostPort", Message("slip.repeated")
            elif number:
                taken.add(identity)


def _toleration(toleration: Json, at: str) -> Faults:
    # Lt and Gt are known since Kubernetes 1.35.
    yield from _one_of(toleration, at, "operator", "", "Equal", "Exists", "Lt", "Gt")
    yield from _one_of(toleration, at, "effect", "", "NoSchedule", "PreferNoSchedule", "NoExecute")
    operator, value = toleration.get("operator") or "Equal", toleration.get("value", "")
    if toleration.get("key"):
        yield from _key(toleration["key"], f"{at}.key")
    elif operator != "Exists":
        yield f"{at}.operator", Message("slip.toleration-without-key")
    if operator == "Exists" and value:
        yield f"{at}.value", Message("slip.no-values", operator=operator)
    elif operator == "Equal":
        yield from _value(value, f"{at}.value")
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        yield f"{at}.tolerationSeconds", Message("slip.only-with", field="effect", value="NoExecute")


def _affinity(affinity: Json, at: str) -> Faults:
    of_nodes, place = affinity.get("nodeAffinity", {}), f"{at}.nodeAffinity"
    if _REQUIRED in of_nodes:
        yield from _given(of_nodes[_REQUIRED], f"{place}.{_REQUIRED}", "nodeSelectorTerms")
        for term, path in _each(of_nodes[_REQUIRED], f"{place}.{_REQUIRED}", "nodeSelectorTerms"):
            yield from _node_term(term, path, is_required=True)
    for weighted, path in _each(of_nodes, place, _PREFERRED):
        yield from _within({"weight": 0} | weighted, path, "weight", 1, 100)
        yield from _node_term(weighted.get("preference", {}), f"{path}.preference", is_required=False)
    for side in ("podAffinity", "podAntiAffinity"):
        for term, path in _each(affinity.get(side, {}), f"{at}.{side}", _REQUIRED):
            yield from _pod_term(term, path)
        for weighted, path in _each(affinity.get(side, {}), f"{at}.{side}", _PREFERRED):
            yield from _within({"weight": 0} | weighted, path, "weight", 1, 100)
            yield from _pod_term(weighted.get("podAffinityTerm", {}), f"{path}.podAffinityTerm")


def _node_term(term: Json, at: str, *, is_required: bool) -> Faults:
    for requirement, path in _each(term, at, "matchExpressions"):
        yield from _requirement(requirement, path, (*_OF_LABELS, "Gt", "Lt"), of_any_values=not is_required)
    for requirement, path in _each(term, at, "matchFields"):
        yield from _one_of({"key": ""} | requirement, path, "key", "metadata.name")
        yield from _one_of({"operator": ""} | requirement, path, "operator", "In", "NotIn")
        if len(values := requirement.get("values", ())) != 1:
            yield f"{path}.values", Message("slip.one-value")
        elif not _NAME.fullmatch(values[0]):
            yield f"{path}.values[0]", Message("slip.bad-name", value=values[0])


def _pod_term(term: Json, at: str) -> Faults:
    yield from _given(term, at, "topologyKey")
    yield from _key(term.get("topologyKey", ""), f"{at}.topologyKey")
    yield from _label_selector(term.get("namespaceSelector", {}), f"{at}.namespaceSelector")
    for name, path in _each(term, at, "namespaces"):
        if "." in name or not _NAME.fullmatch(name):
            yield path, Message("slip.bad-name", value=name)
    yield from _selected_pods(term, at)


def _spread(constraint: Json, at: str) -> Faults:
    yield from _within({"maxSkew": 0} | constraint, at, "maxSkew", 1)
    yield from _given(constraint, at, "topologyKey")
    stated = {"whenUnsatisfiable": ""} | constraint
    yield from _one_of(stated, at, "whenUnsatisfiable", "DoNotSchedule", "ScheduleAnyway")
    yield from _within(constraint, at, "minDomains", 1)
    if "minDomains" in constraint and stated["whenUnsatisfiable"] != "DoNotSchedule":
        yield f"{at}.minDomains", Message("slip.only-with", field="whenUnsatisfiable", value="DoNotSchedule")
    for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
        yield from _one_of(constraint, at, policy, "Honor", "Ignore")
    yield from _selected_pods(constraint, at)


def _selected_pods(term: Json, at: str) -> Faults:
    yield from _label_selector(term.get("labelSelector", {}), f"{at}.labelSelector")
    for key, path in _each(term, at, "matchLabelKeys", "mismatchLabelKeys"):
        yield from _key(key, path)
        if "labelSelector" not in term:
            yield f"{at}.labelSelector", Message("slip.missing")


def _label_selector(selector: Json, at: str) -> Faults:
    yield from _labels(selector.get("matchLabels", {}), f"{at}.matchLabels")
    for requirement, path in _each(selector, at, "matchExpressions"):
        yield from _requirement(requirement, path, _OF_LABELS)


def _requirement(requirement: Json, at: str, operators: tuple[str, ...], *, of_any_values: bool = False) -> Faults:
    operator, values = requirement.get("operator", ""), requirement.get("values", ())
    yield from _key(requirement.get("key", ""), f"{at}.key")
    yield from _one_of({"operator": operator}, at, "operator", *operators)
    if operator in ("In", "NotIn"):
        yield from _given(requirement, at, "values")
    elif operator in ("Gt", "Lt") and len(values) != 1:
        yield f"{at}.values", Message("slip.one-value")
    elif operator in ("Exists", "DoesNotExist") and values:
        yield f"{at}.values", Message("slip.no-values", operator=operator)
    for value, path in () if of_any_values else _each(requirement, at, "values"):
        yield from _value(value, path)


def _labels(labels: Json, at: str) -> Faults:
    for key, value in labels.items():
        yield from _key(key, at)
        yield from _value(value, f"{at}.{key}")


def _is_key(key: str) -> bool:
    return Requirement(key, "Exists").valid


def _key(key: str, at: str) -> Faults:
    if not _is_key(key):
        yield at, Message("slip.bad-key", value=key)


def _value(value: str, at: str) -> Faults:
    if not Requirement("any", "In", [value]).valid:
        yield at, Message("slip.bad-value", value=value)


def _each(holder: Json, at: str, *fields: str) -> Iterator[tuple[Any, str]]:
    return ((item, f"{at}.{field}[{index}]") for field in fields for index, item in enumerate(holder.get(field, ())))


def _given(holder: Json, at: str, field: str) -> Faults:
    if not holder.get(field):
        yield f"{at}.{field}", Message("slip.missing")


def _one_of(holder: Json, at: str, field: str, *allowed: str) -> Faults:
    """An absent field passes. An empty one does where "" is allowed."""
    if field in holder and (value := holder[field]) not in allowed:
        choices = tuple(filter(None, allowed))
        if guess := value and meant(value, choices):
            yield f"{at}.{field}", Message("slip.misspelt-value", value=value, guess=guess)
        else:
            yield f"{at}.{field}", Message("slip.not-one-of", choices=choices)


def _within(holder: Json, at: str, field: str, least: int, most: int = 2**31 - 1) -> Faults:
    if not least <= holder.get(field, least) <= most:
        yield f"{at}.{field}", Message("slip.out-of-range", least=least, most=most)


def _unique(holder: Json, at: str, field: str, *identifying: str) -> Faults:
    seen = set()
    for item, path in _each(holder, at, field):
        if (identity := tuple(item.get(name) for name in identifying)) in seen:
            yield f"{path}.{identifying[0]}", Message("slip.repeated")
        seen.add(identity)
