"""Findings, quotas, gangs and search results."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from koordweb.analysis import filters, summaries
from koordweb.analysis.results import Results
from koordweb.web import tables
from koordweb.web.templatetags.figures import address
from koordweb.web.views.base import ClusterPage, ListPage


class FindingList(ListPage):
    template_name = "findings.html"
    section = "findings"
    rows = staticmethod(Results.findings)
    filterset_class = filters.FindingFilter
    table_class = tables.FindingTable


class QuotaList(ListPage):
    template_name = "quotas.html"
    section = "quotas"
    needs = ("ElasticQuota",)
    rows = staticmethod(Results.quotas)
    filterset_class = filters.NameFilter
    table_class = tables.QuotaTable


class GangList(ListPage):
    template_name = "gangs.html"
    section = "gangs"
    needs = ("Pod", "PodGroup")
    rows = staticmethod(Results.gangs)
    filterset_class = filters.GangFilter
    table_class = tables.GangTable


class Search(ClusterPage):
    template_name = "search.html"
    section = "search"
    needs = ("Node", "Pod", "Reservation", "ElasticQuota")

    def content(self, **kwargs: str) -> dict[str, Any]:
        return {"hits": summaries.search(self.results, self.parameter("q")), "most": summaries.MOST_HITS, "still": True}

    def answer(self, context: dict[str, Any]) -> HttpResponse:
        """One hit needs no list."""
        hits = context["hits"]
        url = (
            len(hits) == 1
            and not self.download
            and address(self.results.cluster.name, hits[0].kind, hits[0].name, hits[0].namespace)
        )
        return redirect(url) if url else super().answer(context)
