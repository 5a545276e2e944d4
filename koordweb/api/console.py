"""Findings, quotas, gangs, GPUs, history, totals and search."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django_filters import CharFilter
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework.request import Request
from rest_framework.response import Response

from koordweb import wording
from koordweb.analysis import filters, summaries
from koordweb.analysis.history.batch import BatchChange, changes_of
from koordweb.analysis.history.samples import Sample, as_sample
from koordweb.analysis.models import PastWait
from koordweb.analysis.totals import Group, grouped
from koordweb.analysis.whatif import NotReady
from koordweb.api.views import ClusterView, ResultList
from koordweb.engine.explain.matches import Match
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.gpu_room import GpuRoom, NodeCards, cards_on, gpu_room
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.kube import keys


class FindingList(ResultList):
    """What is silently broken or wasted, most severe first."""

    response_type = Finding
    filterset_class = filters.FindingFilter


class QuotaList(ResultList):
    """Elastic quotas, in the order of their tree."""

    response_type = QuotaEntry
    filterset_class = filters.QuotaFilter


class GangList(ResultList):
    """Gangs, with how far each has got."""

    response_type = GangEntry
    filterset_class = filters.GangFilter


class GpuDetail(ClusterView):
    """GPUs by model and pool: what is free, the largest job that could start, and what the usual pods cannot use."""

    response_type = GpuRoom
    errors = (409,)

    @extend_schema(parameters=[OpenApiParameter("by", str, description="The node label that names pools.")])
    def get(self, request: Request, cluster: str) -> Response:
        if gap := self.results.gap("Node"):
            raise NotReady(gap)
        return Response(wording.to_builtins(gpu_room(self.results.state(), request.query_params.get("by", ""))))


class CardList(ResultList):
    """The nodes that have GPUs, with who holds each card."""

    response_type = NodeCards
    filterset_class = filters.GpuFilter

    def items(self, page: Sequence[Any]) -> Sequence[Any]:
        return list(cards_on(self.results.state(), (row.key for row in page)))


class SampleList(ResultList):
    """The cluster's totals, every five minutes for seven days."""

    response_type = Sample
    item = staticmethod(as_sample)
    filterset_class = filters.SampleFilter


class PastWaitList(ResultList):
    """Pods that have stopped waiting, and why they waited."""

    response_type = PastWait
    filterset_class = filters.PastWaitFilter


class _Grouping(filters.PendingFilter):
    by = filters.choice("What to group by. The default is `cause`.", *summaries.GROUPINGS, method=lambda rows, *_: rows)
    ordering = filters.Ordering("count", "oldest", "verdict", "cause", key="group")


class PendingGroupList(ResultList):
    """What has no node, in groups, largest first."""

    response_type = summaries.PendingGroup
    filterset_class = _Grouping

    def get_queryset(self) -> Any:
        return summaries.pending_groups(_Grouping.rows(self.results), self.asked["by"] or "cause")

    def items(self, page: Sequence[Any]) -> Sequence[Any]:
        return summaries.describe_groups(self.results, page, self.asked["by"] or "cause")


class ComputedList(ResultList):
    """One that is worked out on request. django-filter checks its parameters, but can apply them only to rows."""

    matched: str
    """Its filter, which keeps the items whose field of that name equals it."""

    def filter_queryset(self, queryset: Any) -> Any:
        wanted = self.asked[self.matched]
        items = [item for item in queryset if not wanted or getattr(item, self.matched) == wanted]
        for term in filter(None, reversed(self.asked["ordering"] or [])):
            value = attrgetter(term.removeprefix("-"))
            known = sorted((item for item in items if value(item) is not None), key=value, reverse=term[0] == "-")
            items = known + [item for item in items if value(item) is None]
        return items

    def item(self, row: Any) -> Any:
        return row


def _required(meaning: str) -> Any:
    schema = {"type": "string", "minLength": 1, "maxLength": 317, "description": meaning}
    return extend_schema_field(schema)(CharFilter(required=True, max_length=schema["maxLength"]))


class _Label(filters.Listing):
    needs = ("Node",)
    by = _required("A node label's key.")
    value = CharFilter(help_text="Only the group with this value.")
    ordering = filters.Ordering("value", "nodes")


class GroupList(ComputedList):
    """Totals for each value of a node label."""

    response_type = Group
    filterset_class, matched = _Label, "value"

    def get_queryset(self) -> Any:
        return grouped(self.results.figures(), self.asked["by"])


class _Text(filters.Listing):
    needs = summaries.SEARCHED
    q = _required("Part of a name.")
    kind = filters.choice("Kind", *summaries.SEARCHED)
    ordering = filters.Ordering("kind", "namespace", "name")


class HitList(ComputedList):
    """Nodes, pods, Reservations and quotas by part of their name: the first few of each kind."""

    response_type = summaries.Hit
    filterset_class, matched = _Text, "kind"

    def get_queryset(self) -> Any:
        hits = summaries.search(self.results, self.asked["q"], summaries.MOST_HITS)
        if summaries.is_cut(hits):
            self.cut_short = "There may be more. Give more of the name."
        return hits


class _Resource(filters.Listing):
    resource = filters.choice("Resource", *keys.BATCH.values())
    ordering = filters.Ordering("at", "resource", "before", "after")


class BatchChangeList(ComputedList):
    """A node's last few changes of batch resources, newest first."""

    response_type = BatchChange
    filterset_class, matched = _Resource, "resource"

    def get_queryset(self) -> Any:
        return changes_of(self.results.cluster, self.results.node(self.kwargs["name"]).name)


class _Outcome(filters.Listing):
    needs = ("Pod",)
    outcome = filters.choice("Outcome", "usable", "refused", "unknown")
    ordering = filters.Ordering("namespace", "pod", "outcome")


class OwnerList(ComputedList):
    """Why the first few pending pods that the Reservation names as owners do not use it."""

    response_type = Match
    filterset_class, matched = _Outcome, "outcome"

    def get_queryset(self) -> Any:
        matches, owners = summaries.pending_owners(self.results, self.kwargs["name"], summaries.MOST_MATCHES)
        if owners > len(matches):
            self.cut_short = f"These are the first {len(matches)} of {owners} pods."
        return matches
