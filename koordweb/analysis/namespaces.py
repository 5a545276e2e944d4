"""Requested against used by namespace, workload and pool; a namespace's quotas; and a pod's risk of eviction.

For a viewer of some namespaces, everything here keeps to those, but for `pools`, which names no namespace.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

import msgspec
from django.db.models import Count

from koordweb.analysis.memory import memory_of
from koordweb.analysis.results import Missing, Results
from koordweb.engine.calculation import account_for
from koordweb.engine.ledger.bound_pods import Workload
from koordweb.engine.reports.eviction import EvictionRisk, eviction_risk
from koordweb.engine.reports.gpu_room import likely_pool_label
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.engine.reports.usage import NOTHING, Tally, Usage, summed, usage_of
from koordweb.engine.state.quotas import Directory
from koordweb.inventory import mirror
from koordweb.kube.components import DaemonSet
from koordweb.kube.keys import QUOTA_NAME
from koordweb.kube.limits import ResourceQuota
from koordweb.kube.messages import Message
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.quantity import Quantity
from koordweb.language import gettext as _
from koordweb.wording import say

U = TypeVar("U", bound=Usage)

NEEDS = ("Pod", "Node", "NodeMetric")
ORDERINGS = (
    *("name", "pods", "unmeasured", "waste"),
    *(f"{resource}.{figure}" for resource in ("cpu", "memory") for figure in ("requested", "used", "idle")),
)


class NamespaceUsage(Usage):
    name: str
    pending: int | None
    unreadable: int
    """Pods that could not be read, and are in no other figure."""


class WorkloadUsage(Usage):
    name: str
    kind: str
    """`Pod` for one that has no controller."""
    priority_classes: list[str]


class PoolUsage(Usage):
    name: str | None
    """Null for the nodes that lack the label."""
    label: str | None
    nodes: int


class Limit(msgspec.Struct):
    """One of Kubernetes' own ResourceQuotas, as its controller last counted."""

    name: str
    hard: dict[str, Quantity]
    """As Kubernetes writes them."""
    used: dict[str, Quantity]


class NamespaceReport(NamespaceUsage):
    quotas: list[QuotaEntry]
    """The ElasticQuotas that its pods belong to, or that a new pod would."""
    resource_quotas: list[Limit]


class Namespaces:
    """Lists come with the most wasteful first, and are empty while pods or nodes cannot be read."""

    def __init__(self, results: Results) -> None:
        self._results, self._cluster = results, results.cluster

    def rows(self) -> list[NamespaceUsage]:
        """Those that have pods, and for a viewer of some namespaces all of theirs."""
        if self._results.gap("Pod", "Node"):
            return []
        scope = self._results.scope
        names = scope.namespaces if scope else {*self._tallies[0], *self._pending, *self._unreadable}
        return _by_waste(map(self._row, sorted(names)))

    def total(self) -> Usage:
        return Usage(*usage_of(summed(tally for own in self._tallies[0].values() for tally in own.values())))

    def pools(self, label: str) -> list[PoolUsage]:
        """Without a `label`, they go by the one that looks most like a pool's name."""
        nodes, members = [] if self._results.gap("Pod", "Node") else self._results.figures(), defaultdict(list)
        label = label or likely_pool_label(node.labels for node in nodes)
        for node in nodes:
            members[node.labels.get(label)].append(self._tallies[1].get(node.name, NOTHING))
        ordered = sorted(members.items(), key=lambda item: item[0] or "")
        return _by_waste(PoolUsage(*usage_of(summed(own)), name, label or None, len(own)) for name, own in ordered)

    def workloads(self, namespace: str) -> list[WorkloadUsage]:
        tallies, classes = defaultdict(list), defaultdict(set)
        for workload, tally in self._workloads(namespace).items():
            tallies[workload.name, workload.kind].append(tally)
            classes[workload.name, workload.kind].add(workload.priority_class)
        return _by_waste(
            WorkloadUsage(*usage_of(summed(tallies[key])), *key, sorted(classes[key])) for key in sorted(tallies)
        )

    def report(self, namespace: str) -> NamespaceReport:
        results, labels = self._results, {workload.quota_label for workload in self._workloads(namespace)}
        rows = mirror.rows_of(self._cluster)
        own = rows.filter(kind="ResourceQuota", key__startswith=f"{namespace}/")
        objects = Objects((*mirror.restored(rows.filter(kind="ElasticQuota")), *mirror.restored(own)))
        by_label_only = any("DisableDefaultQuota" in own.gates for own in results.installation.profiles.values())
        quota_of = Directory(objects.of(ElasticQuota), by_label_only).quota_of
        names = {quota_of(namespace, {QUOTA_NAME: label}) for label in {"", *labels}}
        names.update(results.pending().filter(kind="Pod", namespace=namespace).values_list("quota", flat=True))
        return NamespaceReport(
            **msgspec.structs.asdict(self._row(namespace)),
            quotas=[row.report for row in results.quotas().filter(key__in=names)],
            resource_quotas=[
                Limit(own.name, own.status.hard or own.spec.hard, own.status.used) for own in objects.of(ResourceQuota)
            ],
        )

    def _row(self, name: str) -> NamespaceUsage:
        pending = None if self._results.gap("Pod") else self._pending.get(name, 0)
        tally = summed(self._tallies[0].get(name, {}).values())
        return NamespaceUsage(*usage_of(tally), name, pending, self._unreadable[name])

    def _workloads(self, namespace: str) -> dict[Workload, Tally]:
        """Raises `Missing`."""
        results, scope = self._results, self._results.scope
        if scope and namespace not in scope.namespaces:
            raise Missing(say(Message("team.not-yours", namespaces=sorted(scope.namespaces))))
        is_used = scope or namespace in self._tallies[0] or namespace in self._pending or namespace in self._unreadable
        if not is_used and not mirror.find(self._cluster, "Namespace", namespace):
            raise Missing(
                results.gap("Pod")
                or _("{cluster} has no namespace {namespace}.").format(cluster=self._cluster, namespace=namespace)
            )
        return self._tallies[0].get(namespace, {})

    @cached_property
    def _tallies(self) -> tuple[dict[str, dict[Workload, Tally]], dict[str, Tally]]:
        analysis, scope = self._results.analysis, self._results.scope
        return (
            memory_of(self._cluster).usage(self._cluster, scope.namespaces if scope else None) if analysis else ({}, {})
        )

    @cached_property
    def _pending(self) -> dict[str, int]:
        return dict(
            self._results.pending().filter(kind="Pod").order_by().values_list("namespace").annotate(Count("pk"))
        )

    @cached_property
    def _unreadable(self) -> Counter[str]:
        keys = mirror.rows_of(self._cluster).filter(unreadable=True).values_list("kind", "key")
        return Counter(key.partition("/")[0] for kind, key in keys if kind == "Pod")


def risk_of(results: Results, pod: Pod) -> EvictionRisk:
    """It names no other pod."""
    cluster, account = results.cluster, None
    for name, objects in mirror.on_nodes(cluster, filter(None, [pod.node])):
        account = account_for(name, objects, results.installation, cluster.now())
        # The pod may have changed or gone since it was read.
        if (current := objects.get(Pod, pod.name, pod.namespace)) is None:
            account = None
        pod = current or pod
    components = Objects(mirror.restored(mirror.rows_of(cluster).filter(kind="DaemonSet"))).of(DaemonSet)
    return eviction_risk(pod, account, next((own for own in components if own.role == "koordlet"), None))


def _by_waste(rows: Iterable[U]) -> list[U]:
    return sorted(rows, key=lambda row: (row.waste is None, -(row.waste or 0)))
