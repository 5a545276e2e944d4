"""ResourceQuotas: how many pods like one the API server would still create in its namespace."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from koordweb.engine.admission.record import SIDES, Admission
from koordweb.engine.admission.validation import is_extended
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import classes, keys
from koordweb.kube.limits import ResourceQuota, ResourceQuotaStatus, Scope
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import NANO, Exact, exact, round_up, total
from koordweb.kube.requests import pod_limits, pod_requests
from koordweb.kube.selectors import Requirement

_COMPUTE = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_STORED = "count/pods"


class Allowance(NamedTuple):
    """How many pods the tightest quota admits, and why it refuses the next."""

    pods: int
    reason: Message


def allowance(admission: Admission, cluster: ClusterState, replaced: Sequence[Pod] = ()) -> Allowance | None:
    """Once the `replaced` pods are gone. None where no quota bounds the pod."""
    found = []
    for quota, usage in _covering(admission, cluster):
        named, used = Reference("ResourceQuota", quota.name, quota.namespace), _used(quota, cluster, replaced)
        for name, hard in exact(quota.spec.hard).items():
            if usage.get(name):
                pods = max(0, (hard - used[name]) // usage[name])
                resource = name.removeprefix("requests.").removeprefix("limits.")
                figures = {"hard": hard, "used": used[name] + pods * usage[name], "asked": usage[name]}
                amounts = {role: Amount(resource, round_up(resource, value)) for role, value in figures.items()}
                found.append(Allowance(pods, Message("admission.quota-exceeded", quota=named, name=name, **amounts)))
    return min(found, key=lambda each: each.pods, default=None)


def charge(admission: Admission, pods: int, failed: int, cluster: ClusterState, replaced: Sequence[Pod]) -> None:
    """Counts so many new pods against their quotas, as the API server does. Call it before they join `cluster`.

    Those of them that have `failed` count only as stored objects.
    """
    for quota, usage in list(_covering(admission, cluster)):
        before = _used(quota, cluster, replaced)
        added = {name: (pods - failed) * value for name, value in usage.items()} | {_STORED: pods * NANO}
        used = {name: f"{value + added.get(name, 0)}n" for name, value in before.items()}
        cluster.apply(replace(quota, status=ResourceQuotaStatus(quota.spec.hard, dict(used))))


def omissions(admission: Admission, cluster: ClusterState) -> Iterator[Message]:
    """A quota on cpu or memory has every container state it, unless the pod does so as a whole."""
    if any(admission.spec.get("resources", {}).get(side) for side in SIDES):
        return
    for quota, _ in _covering(admission, cluster):
        for name in quota.spec.hard:
            side, _dot, resource = name.rpartition(".")
            if resource in (keys.CPU, keys.MEMORY) and (side := side or "requests") in SIDES:
                lacking = [c for c in admission.containers if resource not in c.get("resources", {}).get(side, {})]
                if lacking:
                    named = Reference("ResourceQuota", quota.name, quota.namespace)
                    containers = [container.get("name", "") for container in lacking]
                    yield Message("admission.quota-needs", quota=named, name=name, containers=containers)


def _covering(admission: Admission, cluster: ClusterState) -> Iterator[tuple[ResourceQuota, Exact]]:
    """Each quota whose scopes take the pod in, with what the pod counts for."""
    if quotas := [found for found in cluster.objects.of(ResourceQuota) if found.namespace == admission.namespace]:
        pod, has_deadline = admission.pod(), "activeDeadlineSeconds" in admission.spec
        yield from ((quota, _usage(pod)) for quota in quotas if _covers(quota, pod, has_deadline))


def _covers(quota: ResourceQuota, pod: Pod, has_deadline: bool) -> bool:
    is_best_effort = classes.classify(pod).kubernetes_qos == "BestEffort"
    terms = (*pod.spec.affinity_terms, *pod.spec.anti_affinity_terms)
    holds = {
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "CrossNamespacePodAffinity": any(term.namespaces or term.namespace_selector is not None for term in terms),
    }
    scopes = (*(Scope(name, "Exists") for name in quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    return all(
        Requirement("", scope.operator, scope.values).accepts(pod.spec.priority_class_name or None)
        if scope.scope_name == "PriorityClass"
        else holds.get(scope.scope_name, False)
        for scope in scopes
    )


def _usage(pod: Pod) -> Exact:
    """By the names that a quota may bound. Batch and mid resources have none, since they are Kubernetes' own."""
    usage = {keys.PODS: NANO, _STORED: NANO}
    for name, value in pod_requests(pod).items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            usage[name] = usage[f"requests.{name}"] = value
        elif is_extended(name):
            usage[f"requests.{name}"] = value
    return usage | {f"limits.{name}": value for name, value in pod_limits(pod).items() if name in _COMPUTE}


def _used(quota: ResourceQuota, cluster: ClusterState, replaced: Sequence[Pod]) -> Exact:
    """What its status says. A quota that is new, or bounds something new, has its namespace's pods added up."""

    def usage(pods: Iterable[Pod]) -> Exact:
        return total(_usage(pod) for pod in pods if _covers(quota, pod, has_deadline=False))

    used, freed = exact(quota.status.used), usage(replaced)
    if not quota.spec.hard.keys() <= used.keys():
        used = usage(cluster.index(_pods_in, quota.namespace)) | used
    return {name: max(0, used.get(name, 0) - freed.get(name, 0)) for name in quota.spec.hard}


def _pods_in(cluster: ClusterState, namespace: str) -> list[Pod]:
    names = [ledger.name for _, ledger in cluster.each(cluster.where(_hosts, namespace))]
    bound = (pod for source in cluster.nodes(names) for pod in source.objects.of(Pod))
    return [pod for pod in (*cluster.objects.of(Pod), *bound) if pod.namespace == namespace and not pod.finished]


def _hosts(ledger: Ledger, namespace: str) -> bool:
    return any(pod.namespace == namespace for pod in ledger.pods)
