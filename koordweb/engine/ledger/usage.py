"""What koord-manager knows of a node's use: the inputs that batch and mid resources share."""

from dataclasses import dataclass

import msgspec

from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.releases import Release
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import ResourceStatus, node_reservation
from koordweb.kube.nodes import NodeMetricStatus, NodeUsage
from koordweb.kube.quantity import Exact, exact, total
from koordweb.kube.requests import pod_requests

_LOW_CLASSES = (classes.BATCH, classes.FREE)


class Contributor(msgspec.Struct, frozen=True, gc=False):
    """A live pod, or a metric that outlived its pod, whose priority class is above batch."""

    namespace: str
    name: str
    priority_class: str
    request: Exact
    usage: Exact | None
    exclusive_cpus: bool = False
    live: bool = True
    zones: tuple[int, ...] = ()

    def charge(self, resource: str, policy: str) -> int:
        usage = None if self.usage is None else self.usage.get(resource, 0)
        return self.charge_for(self.request.get(resource, 0), usage, resource, policy)

    def charge_for(self, request: int, usage: int | None, resource: str, policy: str) -> int:
        if policy == "request":
            return request
        if usage is None:
            return 0 if policy == "maxUsageRequest" else request
        if policy == "maxUsageRequest":
            return max(request, usage)
        return request if self.exclusive_cpus and resource == "cpu" else usage


@dataclass(frozen=True)
class NodeUse:
    capacity: Exact
    allocatable: Exact
    annotated: Exact
    """The node reservation, whatever its apply policy."""
    status: NodeMetricStatus
    reported: NodeUsage
    contributors: list[Contributor]

    def kubelet_reserved(self, resource: str) -> int:
        return max(0, self.capacity.get(resource, 0) - self.allocatable.get(resource, 0))

    def reserved(self, resource: str) -> int:
        return max(self.kubelet_reserved(resource), self.annotated.get(resource, 0))

    def system(self, resource: str, host_classes: set[str]) -> int:
        applications = (app.usage for app in self.status.host_application_metric if app.priority in host_classes)
        return total(exact(usage.resources) for usage in (self.reported.system_usage, *applications)).get(resource, 0)

    def high_host_classes(self, release: Release) -> set[str]:
        if release.counts_unclassed_host_applications:
            return {app.priority for app in self.status.host_application_metric}.difference(_LOW_CLASSES)
        return {classes.PROD, classes.MID}


def node_use(source: NodeObjects, status: NodeMetricStatus, reported: NodeUsage, release: Release) -> NodeUse:
    metrics = {(entry.namespace, entry.name): entry for entry in status.pods_metric}
    contributors = []
    for pod in source.pods:
        if pod.phase not in ("Running", "Pending"):
            continue
        meta = pod.metadata
        entry, found = metrics.pop((meta.namespace, meta.name), None), classes.classify(pod)
        if found.priority_class not in _LOW_CLASSES:
            request = pod_requests(pod, sidecars=release.counts_sidecars, pod_level=release.counts_sidecars)
            usage = exact(entry.pod_usage.resources) if entry else None
            placed = gojson.decode_or_none(meta.annotations.get(keys.RESOURCE_STATUS), ResourceStatus)
            zones = tuple(zone.node for zone in placed.numa_node_resources) if placed else ()
            is_lse = found.qos_class == "LSE"
            contributors.append(
                Contributor(meta.namespace, meta.name, found.priority_class, request, usage, is_lse, zones=zones)
            )
    contributors += [
        Contributor(entry.namespace, entry.name, entry.priority, {}, exact(entry.pod_usage.resources), live=False)
        for entry in metrics.values()
        if entry.priority not in _LOW_CLASSES
    ]
    node = source.node
    annotated = node_reservation(node.metadata.annotations).amount()
    return NodeUse(
        exact(node.status.capacity), exact(node.status.allocatable), annotated, status, reported, contributors
    )
