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
from koordweb.api.ordering import same_names
from koordweb.api.views import ClusterView, ResultList
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.matches import Match
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.inventory import routing  # noqa: F401  (registers the `name` converter)
from koordweb.kube import keys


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
        return str(given.validated_data.get(name, ""))

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.source()) or []
        return self.get_paginated_response(msgspec.to_builtins(self.items(list(page))))


class FindingList(StructList):
    """What is silently broken or wasted, most severe first."""

    shape = Finding
    orderings = same_names("code", "kind", "name", "node", severity="rank")
    rows = staticmethod(Results.findings)
    needs = ("Node", "Pod", "Reservation", "NodeMetric", "NodeResourceTopology", "ConfigMap", "Deployment")
    filterset_class = filters.FindingFilter


class QuotaList(StructList):
    """Elastic quotas, in the order of their tree."""

    shape = QuotaEntry
    orderings = same_names(name="key", tree="position")
    rows = staticmethod(Results.quotas)
    needs = ("ElasticQuota",)
    filterset_class = filters.NameFilter


class GangList(StructList):
    """Gangs, with how far each has got."""

    shape = GangEntry
    orderings = same_names("state", "waiting", name="key")
    rows = staticmethod(Results.gangs)
    needs = ("Pod", "PodGroup")
    filterset_class = filters.GangFilter


class ConvertedList(StructList):
    convert: Callable[[Any], msgspec.Struct]

    def items(self, page: list[Any]) -> list[Any]:
        return [self.convert(row) for row in page]


class SampleList(ConvertedList):
    """The cluster's totals, every five minutes for seven days."""

    shape = Sample
    orderings = same_names("at")
    rows = staticmethod(Results.samples)
    convert = staticmethod(as_sample)
    filterset_class = filters.SampleFilter


class PastWaitList(ConvertedList):
    """Pods that have stopped waiting, and why they waited."""

    shape = PastWait
    orderings = same_names("created_at", "ended_at", "node", "verdict", "cause", name="key")
    rows = staticmethod(Results.past_waits)
    convert = staticmethod(as_past_wait)
    filterset_class = filters.NameFilter


class _Grouping(fields.Serializer[Any]):
    by = fields.ChoiceField(list(summaries.GROUPINGS), default="cause")


class PendingGroupList(StructList):
    """What has no node, in groups, largest first."""

    shape = summaries.PendingGroup
    orderings = same_names("count", "oldest", key="group", verdict="shape__verdict", cause="shape__cause")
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

    matched: tuple[str, ...]
    """Its filters: each keeps the items whose field of that name equals it."""

    def paginate_queryset(self, queryset: Any) -> Any:
        wanted = {name: value for name in self.matched if (value := self.parameter(name))}
        kept = [item for item in queryset if all(getattr(item, name) == value for name, value in wanted.items())]
        return super().paginate_queryset(kept)  # type: ignore[arg-type]

    def items(self, page: list[Any]) -> list[Any]:
        return page


class _Label(fields.Serializer[Any]):
    by = fields.CharField(max_length=317, help_text="A node label's key.")
    value = fields.CharField(required=False, help_text="Only the group with this value.")


class GroupList(ComputedList):
    """Totals for each value of a node label."""

    shape = Group
    orderings = same_names("value", "nodes")
    matched = ("value",)
    query = _Label
    needs = ("Node",)

    def source(self) -> list[Any]:
        return grouped(self.results.figures(), self.parameter("by"))


class _Text(fields.Serializer[Any]):
    q = fields.CharField(max_length=317)
    kind = fields.ChoiceField(["Node", "Pod", "Reservation", "ElasticQuota"], required=False)


class HitList(ComputedList):
    """Nodes, pods, Reservations and quotas by part of their name: the first few of each kind."""

    shape = summaries.Hit
    orderings = same_names("kind", "namespace", "name")
    matched = ("kind",)
    query = _Text
    needs = ("Node", "Pod", "Reservation", "ElasticQuota")

    def source(self) -> list[Any]:
        hits = summaries.search(self.results, self.parameter("q"), summaries.MOST_HITS)
        if summaries.is_cut(hits):
            self.cut_short = "There may be more. Give more of the name."
        return hits


class _Resource(fields.Serializer[Any]):
    resource = fields.ChoiceField(list(keys.BATCH.values()), required=False)


class BatchChangeList(ComputedList):
    """A node's last few changes of batch resources, newest first."""

    shape = BatchChange
    query = _Resource
    orderings = same_names("at", "resource", "before", "after")
    matched = ("resource",)

    def source(self) -> list[Any]:
        return changes_of(self.results.cluster, self.results.node(self.kwargs["name"]).name)


class _Outcome(fields.Serializer[Any]):
    outcome = fields.ChoiceField(["usable", "refused", "unknown"], required=False)


class OwnerList(ComputedList):
    """Why the first few pending pods that the Reservation names as owners do not use it."""

    shape = Match
    query = _Outcome
    orderings = same_names("namespace", "pod", "outcome")
    matched = ("outcome",)
    needs = ("Pod",)

    def source(self) -> list[Any]:
        matches, owners = summaries.pending_owners(self.results, self.kwargs["name"], summaries.MOST_MATCHES)
        if owners > len(matches):
            self.cut_short = f"These are the first {len(matches)} of {owners} pods."
        return matches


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
