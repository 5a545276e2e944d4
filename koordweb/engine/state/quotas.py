"""The tree of elastic quotas: what each uses and demands, and the runtime that it is granted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from koordweb.engine.config.profiles import Profile
from koordweb.engine.config.releases import Upstream
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone, reading
from koordweb.engine.state.quota_shares import Claimant, Grant, divide
from koordweb.kube import gojson, keys
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.quantity import NANO, Amounts, ResourceList, add_into, amounts, amounts_of, total

ROOT, DEFAULT, SYSTEM = "koordinator-root-quota", "koordinator-default-quota", "koordinator-system-quota"
BUILT_IN = (DEFAULT, SYSTEM)
_BOUNDLESS = amounts(dict.fromkeys((keys.CPU, keys.MEMORY), (2**63 - 1) // 5 * NANO))
_USED, _PROTECTED, _DEMAND = "used", "protected", "demand"


@dataclass(frozen=True)
class Quota:
    name: str
    namespace: str
    parent: str
    min: Amounts
    max: Amounts
    weight: Amounts
    lends: bool = True

    @classmethod
    def of(cls, found: ElasticQuota) -> "Quota":
        labels = found.metadata.labels
        low, high = (keys.with_current_names(amounts_of(bound)) for bound in (found.spec.min, found.spec.max))
        written = gojson.decode_or_none(found.metadata.annotations.get(keys.QUOTA + "shared-weight"), ResourceList)
        weight = amounts_of(written or {})
        parent = labels.get(keys.QUOTA + "parent") or ROOT
        lends = labels.get(keys.QUOTA + "allow-lent-resource") != "false"
        return cls(found.name, found.namespace, parent, low, high, weight if any(weight.values()) else high, lends)


@dataclass(frozen=True)
class Assignment:
    """Which quota a pod belongs to. It compares by value, so sums that are keyed by it survive a change of limits."""

    names: frozenset[str]
    namespaces: frozenset[tuple[str, str]]
    by_label_only: bool

    @cached_property
    def by_namespace(self) -> dict[str, str]:
        return dict(self.namespaces)

    def quota_of(self, namespace: str, labels: Mapping[str, str]) -> str:
        """Empty for a pod that no quota covers."""
        name = labels.get(keys.QUOTA_NAME, "")
        if self.by_label_only:
            return name if name in self.names else ""
        name = name or self.by_namespace.get(namespace, "")
        return name if name in self.names else DEFAULT


class Directory:
    """The quota objects, and which pod belongs to which."""

    def __init__(self, objects: list[ElasticQuota], by_label_only: bool) -> None:
        self.quotas = {name: Quota(name, "", ROOT, {}, _BOUNDLESS, _BOUNDLESS) for name in BUILT_IN}
        self.quotas |= {found.name: Quota.of(found) for found in objects if found.name != ROOT}
        self.children: dict[str, list[Quota]] = defaultdict(list)
        for quota in self.quotas.values():
            self.children[quota.parent].append(quota)
        by_namespace: dict[str, str] = {}
        for found in reversed(objects):
            listed = gojson.decode_or_none(found.metadata.annotations.get(keys.QUOTA + "namespaces"), list[str])
            by_namespace |= dict.fromkeys(listed or (), found.name)
        by_namespace |= {found.name: found.name for found in objects if found.name == found.namespace}
        self.assignment = Assignment(frozenset(self.quotas), frozenset(by_namespace.items()), by_label_only)
        self.quota_of = self.assignment.quota_of

    def lineage(self, name: str) -> list[Quota] | None:
        """From the root's child down to this quota. None where its parents never reach the root."""
        chain: list[Quota] = []
        while name != ROOT:
            if name not in self.quotas or len(chain) > len(self.quotas):
                return None
            chain.append(self.quotas[name])
            name = chain[-1].parent
        return chain[::-1]


def directory(cluster: ClusterState, profile: Profile) -> Directory:
    return cluster.objects.index(ElasticQuota, Directory, "DisableDefaultQuota" in profile.gates)


def quota_tree(cluster: ClusterState, profile: Profile) -> "QuotaTree":
    release = cluster.installation.scheduler.release
    scales = profile.arguments.quota.enable_min_quota_scale or not release.knows_quota_switches
    return cluster.index(QuotaTree, directory(cluster, profile), scales)


class QuotaTree:
    def __init__(self, cluster: ClusterState, quotas: Directory, scales_minimums: bool) -> None:
        release = cluster.installation.scheduler.release
        self.directory, self._scales, self._masks = quotas, scales_minimums, release.masks_quota_requests
        self._own: dict[tuple[str, str], Amounts] = defaultdict(dict)
        arguments = quotas.assignment, release.upstream
        for (measure, name, resource), amount in cluster.totals(_bound, *arguments).items():
            self._own[measure, name][resource] = amount
        for (name, resource), amount in cluster.objects.totals(Pod, _pending, *arguments).items():
            add_into(self._own[_DEMAND, name], {resource: amount})
        self.cluster_total = dict(cluster.totals(lasting_allocatable))
        """What the root divides: all nodes' allocatable, less what the built-in quotas use."""
        add_into(self.cluster_total, total(self.used(name) for name in BUILT_IN), -1)
        self._wants: dict[str, Amounts] = {}
        for quota in reversed(self._descendants(ROOT)):
            self._wants[quota.name] = self._want(quota)
        self._grants: dict[tuple[str, str], dict[str, Grant]] = {}

    def counted(self, name: str, requests: Amounts) -> Amounts:
        """The part of some requests that a quota takes notice of."""
        limits = self.directory.quotas[name].max
        return {r: amount for r, amount in requests.items() if r in limits or not self._masks}

    def used(self, name: str, *, protected_only: bool = False) -> Amounts:
        """By its own bound pods and its descendants'. Protected pods are those labelled not preemptible."""
        names = (name, *(quota.name for quota in self._descendants(name)))
        return total(self.counted(n, self._own.get((_PROTECTED if protected_only else _USED, n), {})) for n in names)

    def grant(self, name: str, resource: str) -> Grant:
        """For a quota that has a lineage."""
        pool = self.cluster_total.get(resource, 0)
        for quota in self.directory.lineage(name) or ():
            if (quota.parent, resource) not in self._grants:
                claimants = [self._claimant(sibling, resource) for sibling in self.directory.children[quota.parent]]
                self._grants[quota.parent, resource] = divide(pool, claimants, scales_minimums=self._scales)
            granted = self._grants[quota.parent, resource][quota.name]
            pool = granted.runtime
        return granted

    def _claimant(self, quota: Quota, resource: str) -> Claimant:
        # The built-in quotas' max, in millicores, overflows the scheduler's 64-bit weight to -600.
        weight = (quota.weight.get(resource, 0) + 2**63) % 2**64 - 2**63
        want = self._wants[quota.name].get(resource, 0)
        return Claimant(quota.name, quota.min.get(resource, 0), want, weight, quota.lends)

    def _want(self, quota: Quota) -> Amounts:
        children = (self._wants[child.name] for child in self.directory.children.get(quota.name, ()))
        want = total((self.counted(quota.name, self._own.get((_DEMAND, quota.name), {})), *children))
        if not quota.lends:
            want |= {r: max(low, want.get(r, 0)) for r, low in quota.min.items()}
        return {r: min(amount, quota.max.get(r, amount)) for r, amount in want.items()}

    def _descendants(self, name: str) -> list[Quota]:
        """Parents before their children."""
        found = list(self.directory.children.get(name, ()))
        for quota in found:
            if quota.name != name:
                found += self.directory.children.get(quota.name, ())
        return found


@of_pods_alone
def _bound(ledger: Ledger, quotas: Assignment, upstream: Upstream) -> Iterator[tuple[tuple[str, str, str], int]]:
    """A node's pods by quota. A victim of preemption is no longer in use, and still in demand."""
    if _is_all_unassigned(ledger, quotas):
        name, summed = quotas.quota_of("", {}), ledger.pod_requests
        yield from (((m, name, r), amount) for m in (_DEMAND, _USED) for r, amount in summed.items() if r != keys.PODS)
        return
    asked: dict[tuple[str, bool, bool], list[Amounts]] = defaultdict(list)
    for is_present, pods in ((True, ledger.pods), (False, ledger.victims)):
        for pod in (pod for pod in pods if not pod.is_reserve_pod):
            name, requests = quotas.quota_of(pod.namespace, pod.labels), pod.requests
            if pod.variants:
                written = pod.stock_requests(pod_level=upstream.counts_pod_level_resources, resized=False)
                requests = keys.with_current_names(written)
            is_protected = is_present and pod.labels.get(keys.PREEMPTIBLE) == "false"
            asked[name, is_present, is_protected].append(requests)
    for (name, *counts), parts in asked.items():
        summed = total(parts)
        for measure in (_DEMAND, *compress((_USED, _PROTECTED), counts)):
            yield from (((measure, name, resource), amount) for resource, amount in summed.items())


def _is_all_unassigned(ledger: Ledger, quotas: Assignment) -> bool:
    """Whether the node's own sums will do."""
    if ledger.quota_labels or ledger.has_variants or ledger.victims:
        return False
    named = quotas.by_namespace
    return not [
        p for p in ledger.pods if p.namespace in named or keys.PREEMPTIBLE in p.labels or keys.PODS in p.requests
    ]


def _pending(pod: Pod, quotas: Assignment, upstream: Upstream) -> list[tuple[tuple[str, str], int]]:
    name, asked = quotas.quota_of(pod.namespace, pod.metadata.labels), scheduler_requests(pod, upstream)
    return [] if pod.finished else [((name, resource), amount) for resource, amount in asked.items()]


@reading("terminating", "allocatable")
def lasting_allocatable(ledger: Ledger) -> list[tuple[str, int]]:
    return [] if ledger.terminating else list(ledger.allocatable.items())
