"""What a pod asks of a node, from its containers, init containers and overhead."""

from collections.abc import Callable

from koordweb.kube import keys
from koordweb.kube.pods import Container, Pod
from koordweb.kube.quantity import Amounts, Exact, ResourceList, add_into, amounts, canonical, exact, total

WHEN_UNSTATED = {keys.CPU: 100, keys.MEMORY: 200 << 20}
"""What NodeResourcesFit's score counts for a container that does not state its request."""
_AS_WRITTEN: ResourceList = {resource: canonical(resource, amount) for resource, amount in WHEN_UNSTATED.items()}


def plain_requests(pod: Pod) -> ResourceList | None:
    """Most pods have one container and nothing else that counts, and every formula gives what it wrote."""
    spec = pod.spec
    if spec.init_containers or spec.resources or spec.overhead or pod.status.container_statuses:
        return None
    return spec.containers[0].resources.requests if len(spec.containers) == 1 else None


def pod_requests(pod: Pod, *, sidecars: bool = True, pod_level: bool = True, resized: bool = False) -> Exact:
    """The flags select among the formulas that releases of Kubernetes and Koordinator use."""
    if (plain := plain_requests(pod)) is not None:
        return exact(plain)
    spec, status = pod.spec, pod.status
    is_resized = resized and (status.container_statuses or status.init_container_statuses)
    result = _combine(pod, _resized_requests(pod) if is_resized else _spec_requests, sidecars)
    if pod_level and spec.resources:
        result |= {name: value for name, value in exact(spec.resources.requests).items() if _is_pod_level(name)}
    if spec.overhead:
        add_into(result, exact(spec.overhead))
    return result


def unstated_requests(pod: Pod) -> Amounts | None:
    """What `WHEN_UNSTATED` adds to the pod's requests. None where its containers all state both."""
    if (plain := plain_requests(pod)) is not None:
        if keys.CPU in plain and keys.MEMORY in plain:
            return None
        return {resource: amount for resource, amount in WHEN_UNSTATED.items() if resource not in plain}
    spec = pod.spec
    if all(WHEN_UNSTATED.keys() <= c.resources.requests.keys() for c in spec.containers + spec.init_containers):
        return None
    stated = amounts(_combine(pod, _spec_requests, True))
    filled = amounts(_combine(pod, lambda container: exact(_AS_WRITTEN | container.resources.requests), True))
    of_pod = spec.resources.requests if spec.resources else {}
    return {r: filled[r] - stated.get(r, 0) for r in WHEN_UNSTATED if r not in of_pod}


def pod_limits(pod: Pod, *, pod_level: bool = True) -> Exact:
    """Summed like requests, so a container without a limit adds nothing. Overhead raises only a limit that is set."""
    result = _combine(pod, lambda container: exact(container.resources.limits), True)
    if pod_level and pod.spec.resources:
        result |= {name: value for name, value in exact(pod.spec.resources.limits).items() if _is_pod_level(name)}
    add_into(result, {name: value for name, value in exact(pod.spec.overhead).items() if result.get(name)})
    return result


def _combine(pod: Pod, of: Callable[[Container], Exact], sidecars: bool) -> Exact:
    containers = pod.spec.containers
    running = of(containers[0]) if len(containers) == 1 else total(map(of, containers))
    if not pod.spec.init_containers:
        return running
    started: Exact = {}
    peak: Exact = {}
    for container in pod.spec.init_containers:
        asked = of(container)
        _raise_to(peak, total((started, asked)))
        if sidecars and container.is_sidecar:
            add_into(started, asked)
    add_into(running, started)
    _raise_to(running, peak)
    return running


def _spec_requests(container: Container) -> Exact:
    return exact(container.resources.requests)


def _resized_requests(pod: Pod) -> Callable[[Container], Exact]:
    statuses = {status.name: status for status in (*pod.status.container_statuses, *pod.status.init_container_statuses)}
    pending = pod.condition("PodResizePending") if statuses else None
    infeasible = pending is not None and pending.reason == "Infeasible"

    def of(container: Container) -> Exact:
        status = statuses.get(container.name)
        ran_to_completion = not container.is_sidecar and container in pod.spec.init_containers
        if status is None or status.resources is None or ran_to_completion:
            return _spec_requests(container)
        result = {} if infeasible else _spec_requests(container)
        _raise_to(result, exact(status.resources.requests))
        _raise_to(result, exact(status.allocated_resources))
        return result

    return of


def _raise_to(target: Exact, other: Exact) -> None:
    for name, value in other.items():
        target[name] = max(value, target.get(name, value))


def _is_pod_level(resource: str) -> bool:
    return resource in (keys.CPU, keys.MEMORY) or resource.startswith("hugepages-")
