"""Requested against used by namespace, workload and pool, and a pod's risk of eviction."""

from typing import Any

from django.urls import path
from django_filters import CharFilter
from rest_framework.request import Request
from rest_framework.response import Response

from koordweb import wording
from koordweb.analysis import filters, namespaces
from koordweb.analysis.namespaces import Namespaces
from koordweb.analysis.whatif import NotReady
from koordweb.api.console import ComputedList
from koordweb.api.views import ClusterView
from koordweb.engine.reports.eviction import EvictionRisk
from koordweb.kube.pods import Pod


class _Usage(filters.Listing):
    needs = namespaces.NEEDS
    name = CharFilter(help_text="Only the item of exactly this name.")
    ordering = filters.Ordering(*namespaces.ORDERINGS)


class _Pools(_Usage):
    by = CharFilter(help_text="The node label that names pools. By default, the one that looks most like it.")


class NamespaceList(ComputedList):
    """What each namespace's pods request and use, most wasteful first."""

    response_type = namespaces.NamespaceUsage
    filterset_class, matched = _Usage, "name"

    def get_queryset(self) -> Any:
        return Namespaces(self.results).rows()


class WorkloadList(ComputedList):
    """What each workload of a namespace requests and uses, most wasteful first."""

    response_type = namespaces.WorkloadUsage
    filterset_class, matched = _Usage, "name"

    def get_queryset(self) -> Any:
        return Namespaces(self.results).workloads(self.kwargs["namespace"])


class PoolList(ComputedList):
    """What the pods on each pool of nodes request and use, most wasteful first."""

    response_type = namespaces.PoolUsage
    filterset_class, matched = _Pools, "name"

    def get_queryset(self) -> Any:
        return Namespaces(self.results).pools(self.asked["by"])


class NamespaceDetail(ClusterView):
    """One namespace's requests, use and quotas."""

    response_type = namespaces.NamespaceReport
    errors = (409,)

    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        if gap := self.results.gap("Pod", "Node"):
            raise NotReady(gap)
        return Response(wording.to_builtins(Namespaces(self.results).report(namespace)))


class EvictionDetail(ClusterView):
    """Whether koordlet would evict the pod, by its rules for best-effort pods."""

    response_type = EvictionRisk

    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        return Response(wording.to_builtins(namespaces.risk_of(self.results, self.results.get(Pod, name, namespace))))


in_cluster = [
    path("namespaces/", NamespaceList.as_view(), name="namespaces"),
    path("namespaces/<name:namespace>/", NamespaceDetail.as_view(), name="namespace"),
    path("namespaces/<name:namespace>/workloads/", WorkloadList.as_view(), name="workloads"),
    path("pools/", PoolList.as_view(), name="pools"),
    path("pods/<name:namespace>/<name:name>/eviction/", EvictionDetail.as_view(), name="pod-eviction"),
]
