"""Findings, quotas, gangs, history, totals and search."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response

from koordweb.analysis import filters, summaries
from koordweb.analysis.history.batch import BatchChange, changes_of
from koordweb.analysis.history.pods import PastWait, as_past_wait
from koordweb.analysis.history.samples import Sample, as_sample
from koordweb.analysis.results import Results
from koordweb.analysis.totals import Group, grouped
from koordweb.api.views import ClusterView, ResultList
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.matches import Match
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.inventory import routing  # noqa: F401  (registers the `name` converter)


class StructList(ResultList):
    """A page of `shape`s."""

    shape: type[msgspec.Struct]
    query: type[fields.Serializer[Any]] = fields.Serializer
    """Its parameters, other than filters."""
    needs: tuple[str, ...] = ()

    def items(self, page: list[Any]) -> list[Any]:
        return [row.report for row in page]

    def source(self) -> Any:
        """Rows, or anything else that can be counted and sliced."""
        return self.filter_queryset(self.get_queryset())

    def parameter(self, name: str) -> str:
        given = self.query(data=self.request.query_params)
        given.is_valid(raise_exception=True)
        return str(given.validated_data[name])

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.source()) or []
        return self.get_paginated_response(msgspec.to_builtins(self.items(list(page))))


class FindingList(StructList):
    shape = Finding
    rows = staticmethod(Results.findings)
    needs = ("Node", "Pod", "Reservation", "NodeMetric", "NodeResourceTopology", "ConfigMap", "Deployment")
    filterset_class = filters.FindingFilter


class QuotaList(StructList):
    shape = QuotaEntry
    rows = staticmethod(Results.quotas)
    needs = ("ElasticQuota",)
    filterset_class = filters.NameFilter


class GangList(StructList):
    shape = GangEntry
    rows = staticmethod(Results.gangs)
    needs = ("Pod", "PodGroup")
    filterset_class = filters.GangFilter


class ConvertedList(StructList):
    convert: Callable[[Any], msgspec.Struct]

    def items(self, page: list[Any]) -> list[Any]:
        return [self.convert(row) for row in page]


class SampleList(ConvertedList):
    shape = Sample
    rows = staticmethod(Results.samples)
    convert = staticmethod(as_sample)
    filterset_class = filters.SampleFilter


class PastWaitList(ConvertedList):
    shape = PastWait
    rows = staticmethod(Results.past_waits)
    convert = staticmethod(as_past_wait)
    filterset_class = filters.NameFilter


class _Grouping(fields.Serializer[Any]):
    by = fields.ChoiceField(list(summaries.GROUPINGS), default="cause")


class PendingGroupList(StructList):
    shape = summaries.PendingGroup
    query = _Grouping
    rows = staticmethod(Results.pending)
    needs = ("Pod", "Reservation")
    filterset_class = filters.PendingFilter

    def source(self) -> QuerySet[Any]:
        return summaries.pending_groups(self.filter_queryset(self.get_queryset()), self.parameter("by"))

    def items(self, page: list[Any]) -> list[Any]:
        return summaries.describe_groups(self.results, page, self.parameter("by"))


class ComputedList(StructList):
    """One that is worked out on request, rather than read from rows."""

    def items(self, page: list[Any]) -> list[Any]:
        return page


class _Label(fields.Serializer[Any]):
    by = fields.CharField(max_length=317, help_text="A node label's key.")


class GroupList(ComputedList):
    shape = Group
    query = _Label
    needs = ("Node",)

    def source(self) -> list[Any]:
        return grouped(self.results.figures(), self.parameter("by"))


class _Text(fields.Serializer[Any]):
    q = fields.CharField(max_length=317)


class HitList(ComputedList):
    shape = summaries.Hit
    query = _Text
    needs = ("Node", "Pod", "Reservation", "ElasticQuota")

    def source(self) -> list[Any]:
        return summaries.search(self.results, self.parameter("q"))


class BatchChangeList(ComputedList):
    shape = BatchChange

    def source(self) -> list[Any]:
        return changes_of(self.results.cluster, self.results.node(self.kwargs["name"]).name)


class OwnerList(ComputedList):
    shape = Match
    needs = ("Pod",)

    def source(self) -> list[Any]:
        return summaries.pending_owners(self.results, self.kwargs["name"])[0]


_ROUTES: tuple[tuple[str, type[ClusterView], str], ...] = (
    ("findings/", FindingList, "findings"),
    ("quotas/", QuotaList, "quotas"),
    ("gangs/", GangList, "gangs"),
    ("history/", SampleList, "history"),
    ("history/pods/", PastWaitList, "past-waits"),
    ("history/nodes/<name:name>/", BatchChangeList, "batch-changes"),
    ("pending/groups/", PendingGroupList, "pending-groups"),
    ("totals/", GroupList, "totals"),
    ("search/", HitList, "search"),
    ("reservations/<name:name>/pending/", OwnerList, "pending-owners"),
)
in_cluster = [path(route, view.as_view(), name=name) for route, view, name in _ROUTES]
