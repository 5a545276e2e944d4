"""LimitRanges: the defaults that they give a container, and the bounds that they hold a container or a pod to."""

from collections.abc import Iterator

from msgspec.structs import replace

from koordweb.engine.admission.record import SIDES, Admission
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.limits import Limit, LimitRange
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import NANO, Exact, ResourceList, exact, round_up
from koordweb.kube.requests import pod_limits, pod_requests


def fill_in(admission: Admission, cluster: ClusterState) -> None:
    for named, limits in _ranges(admission.namespace, cluster):
        defaults: dict[str, ResourceList] = {side: {} for side in SIDES}
        for limit in (limit for limit in limits if limit.type == "Container"):
            # A stored LimitRange has what its bounds imply written out. One from a manifest has not.
            defaults["limits"] |= limit.max | limit.default
            defaults["requests"] |= limit.min | limit.max | limit.default | limit.default_request
        with admission.step(Message("admission.by-object", object=named)):
            for container in admission.containers:
                for side in (side for side in SIDES if defaults[side]):
                    resources = container.setdefault("resources", {})
                    resources[side] = defaults[side] | resources.get(side, {})


def breaches(pod: Pod, cluster: ClusterState) -> Iterator[Message]:
    bare = Pod(spec=replace(pod.spec, overhead={}))
    for named, limits in _ranges(pod.namespace, cluster):
        for limit in limits:
            if limit.type == "Pod":
                whole = Message("admission.the-pod")
                yield from _breaches(limit, pod_requests(bare), pod_limits(bare), named, whole)
            for container in (*pod.spec.containers, *pod.spec.init_containers) if limit.type == "Container" else ():
                own, holder = container.resources, Message("admission.container", name=container.name)
                yield from _breaches(limit, exact(own.requests), exact(own.limits), named, holder)


def _ranges(namespace: str, cluster: ClusterState) -> list[tuple[Reference, list[Limit]]]:
    own = (found for found in cluster.objects.of(LimitRange) if found.namespace == namespace)
    return [(Reference("LimitRange", found.name, namespace), found.spec.limits) for found in own]


def _breaches(limit: Limit, requests: Exact, limits: Exact, named: Reference, holder: Message) -> Iterator[Message]:
    for name, least in exact(limit.min).items():
        if name not in requests or min(requests[name], limits.get(name, least)) < least:
            yield Message("admission.below-min", range=named, holder=holder, least=Amount(name, round_up(name, least)))
    for name, most in exact(limit.max).items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            yield Message("admission.above-max", range=named, holder=holder, most=Amount(name, round_up(name, most)))
    for name, ratio in exact(limit.max_limit_request_ratio).items():
        if not requests.get(name) or not limits.get(name) or limits[name] * NANO > requests[name] * ratio:
            yield Message("admission.above-ratio", range=named, holder=holder, resource=name, ratio=ratio / NANO)
