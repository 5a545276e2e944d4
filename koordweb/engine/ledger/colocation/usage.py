"""What koord-manager knows of a node's use: the inputs that batch and mid resources share."""

from collections.abc import Callable

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.colocation.budgets import Budget
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import ThirdPartyAllocations, node_reservation
from koordweb.kube.nodes import Node, NodeMetricStatus, NodeUsage
from koordweb.kube.quantity import Exact, exact, total

POLICIES = ("usage", "maxUsageRequest", "request")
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
        return self.charges(resource)[POLICIES.index(policy)]

    def charges(self, resource: str) -> tuple[int, int, int]:
        """Under each of `POLICIES`."""
        request = self.request.get(resource, 0)
        if self.usage is None:
            return request, 0, request
        used = self.usage.get(resource, 0)
        return request if self.exclusive_cpus and resource == "cpu" else used, max(request, used), request


def contributors_of(source: NodeObjects, status: NodeMetricStatus) -> list[Contributor]:
    left, contributors = source.usage.copy(), []
    for bound in source.bound_pods:
        if (request := bound.manager_requests) is None:
            continue
        namespace, name, found = bound.pod_info.namespace, bound.pod_info.name, bound.classes
        usage, is_lse = left.pop((namespace, name), None), found.qos_class == "LSE"
        if found.priority_class not in _LOW_CLASSES:
            contributors.append(
                Contributor(namespace, name, found.priority_class, request, usage, is_lse, True, bound.zones)
            )
    priorities = {(entry.namespace, entry.name): entry.priority for entry in status.pods_metric if left}
    contributors += [
        Contributor(*name, priorities[name], {}, usage, live=False)
        for name, usage in left.items()
        if priorities[name] not in _LOW_CLASSES
    ]
    return contributors


def budgets_of(
    node: Node, status: NodeMetricStatus, reported: NodeUsage, contributors: list[Contributor], release: Release
) -> dict[str, Budget]:
    def system(is_counted: Callable[[str], bool]) -> Exact:
        applications = (app.usage for app in status.host_application_metric if is_counted(app.priority))
        return total(exact(usage.resources) for usage in (reported.system_usage, *applications))

    annotations, unclassed = node.metadata.annotations, release.counts_unclassed_host_applications
    capacity, allocatable = exact(node.status.capacity), exact(node.status.allocatable)
    annotated, used = node_reservation(annotations).amount(), exact(reported.node_usage.resources)
    high = system(lambda name: name not in _LOW_CLASSES if unclassed else name in (classes.PROD, classes.MID))
    prod, prediction = system(classes.PROD.__eq__), exact(status.prod_reclaimable_metric.resource.resources)
    others = gojson.decode_or_none(annotations.get(keys.THIRD_PARTY_ALLOCATIONS), ThirdPartyAllocations)
    taken = total(exact(a.resources) for a in (others.allocations if others else ()) if a.priority == classes.BATCH)
    budgets = {}
    for resource, batch_resource in keys.BATCH.items():
        charges, prod_requests = _charges(contributors, resource)
        budgets[resource] = Budget(
            capacity=capacity.get(resource, 0),
            allocatable=allocatable.get(resource, 0),
            annotated=annotated.get(resource, 0),
            system=high.get(resource, 0),
            prod_system=prod.get(resource, 0),
            charges=charges,
            pod_count=len(contributors),
            prod_requests=prod_requests,
            prediction=prediction.get(resource, 0) if prediction else None,
            unused=capacity.get(resource, 0) - used[resource] if used.keys() >= keys.BATCH.keys() else 0,
            third_party=taken.get(batch_resource, 0),
        )
    return budgets


def _charges(contributors: list[Contributor], resource: str) -> tuple[dict[str, int], int]:
    """The sum under each policy, and prod pods' requests."""
    by_usage = by_larger = by_request = prod_requests = 0
    for pod in contributors:
        used, larger, request = pod.charges(resource)
        by_usage += used
        by_larger += larger
        by_request += request
        if pod.priority_class == classes.PROD:
            prod_requests += request
    return dict(zip(POLICIES, (by_usage, by_larger, by_request), strict=True)), prod_requests
