"""Findings, quotas, gangs, history, totals and search."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django_filters import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema_field

from koordweb.analysis import filters, summaries
from koordweb.analysis.history.batch import BatchChange, changes_of
from koordweb.analysis.history.samples import Sample, as_sample
from koordweb.analysis.models import PastWait
from koordweb.analysis.results import Results
from koordweb.analysis.totals import Group, grouped
from koordweb.api.views import ResultList
from koordweb.engine.explain.matches import Match
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.kube import keys


class FindingList(ResultList):
    """What is silently broken or wasted, most severe first."""

    shape = Finding
    rows = staticmethod(Results.findings)
    needs = ("Node", "Pod", "Reservation", "NodeMetric", "NodeResourceTopology", "ConfigMap", "Deployment")
    filterset_class = filters.FindingFilter


class QuotaList(ResultList):
    """Elastic quotas, in the order of their tree."""

    shape = QuotaEntry
    rows = staticmethod(Results.quotas)
    needs = ("ElasticQuota",)
    filterset_class = filters.QuotaFilter


class GangList(ResultList):
    """Gangs, with how far each has got."""

    shape = GangEntry
    rows = staticmethod(Results.gangs)
    needs = ("Pod", "PodGroup")
    filterset_class = filters.GangFilter


class SampleList(ResultList):
    """The cluster's totals, every five minutes for seven days."""

    shape = Sample
    rows = staticmethod(Results.samples)
    item = staticmethod(as_sample)
    filterset_class = filters.SampleFilter


class PastWaitList(ResultList):
    """Pods that have stopped waiting, and why they waited."""

    shape = PastWait
    rows = staticmethod(Results.past_waits)
    filterset_class = filters.PastWaitFilter


class _Grouping(filters.PendingFilter):
    by = filters.choice("What to group by. The default is `cause`.", *summaries.GROUPINGS, method=lambda rows, *_: rows)
    ordering = filters.Ordering("count", "oldest", key="group", verdict="shape__verdict", cause="shape__cause")


class PendingGroupList(ResultList):
    """What has no node, in groups, largest first."""

    shape = summaries.PendingGroup
    needs = ("Pod", "Reservation")
    filterset_class = _Grouping

    def get_queryset(self) -> Any:
        return summaries.pending_groups(self.results.pending(), self.asked["by"] or "cause")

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


class _Label(FilterSet):  # type: ignore[misc]
    by = _required("A node label's key.")
    value = CharFilter(help_text="Only the group with this value.")
    ordering = filters.Ordering("value", "nodes")


class GroupList(ComputedList):
    """Totals for each value of a node label."""

    shape = Group
    filterset_class, matched = _Label, "value"
    needs = ("Node",)

    def get_queryset(self) -> Any:
        return grouped(self.results.figures(), self.asked["by"])


class _Text(FilterSet):  # type: ignore[misc]
    q = _required("Part of a name.")
    kind = filters.choice("Kind", "Node", "Pod", "Reservation", "ElasticQuota")
    ordering = filters.Ordering("kind", "namespace", "name")


class HitList(ComputedList):
    """Nodes, pods, Reservations and quotas by part of their name: the first few of each kind."""

    shape = summaries.Hit
    filterset_class, matched = _Text, "kind"
    needs = ("Node", "Pod", "Reservation", "ElasticQuota")

    def get_queryset(self) -> Any:
        hits = summaries.search(self.results, self.asked["q"], summaries.MOST_HITS)
        if summaries.is_cut(hits):
            self.cut_short = "There may be more. Give more of the name."
        return hits


class _Resource(FilterSet):  # type: ignore[misc]
    resource = filters.choice("Resource", *keys.BATCH.values())
    ordering = filters.Ordering("at", "resource", "before", "after")


class BatchChangeList(ComputedList):
    """A node's last few changes of batch resources, newest first."""

    shape = BatchChange
    filterset_class, matched = _Resource, "resource"

    def get_queryset(self) -> Any:
        return changes_of(self.results.cluster, self.results.node(self.kwargs["name"]).name)


class _Outcome(FilterSet):  # type: ignore[misc]
    outcome = filters.choice("Outcome", "usable", "refused", "unknown")
    ordering = filters.Ordering("namespace", "pod", "outcome")


class OwnerList(ComputedList):
    """Why the first few pending pods that the Reservation names as owners do not use it."""

    shape = Match
    filterset_class, matched = _Outcome, "outcome"
    needs = ("Pod",)

    def get_queryset(self) -> Any:
        matches, owners = summaries.pending_owners(self.results, self.kwargs["name"], summaries.MOST_MATCHES)
        if owners > len(matches):
            self.cut_short = f"These are the first {len(matches)} of {owners} pods."
        return matches
