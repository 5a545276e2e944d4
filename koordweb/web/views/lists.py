"""Findings, quotas, gangs and search results."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy

from koordweb.analysis import filters, summaries
from koordweb.web import sheets, tables
from koordweb.web.downloads import Sheet, fields, sheet
from koordweb.web.templatetags.figures import address
from koordweb.web.views.base import ClusterPage, ListPage


class _FindingFilter(filters.FindingFilter):
    node = filters.TypedNode(label=gettext_lazy("Node"))


class FindingList(ListPage):
    section = "findings"
    needs = ()
    """The page says itself what was not checked."""
    filterset_class = _FindingFilter
    table_class = tables.FindingTable
    columns = sheets.FINDINGS


class QuotaList(ListPage):
    section = "quotas"
    filterset_class = filters.QuotaFilter
    table_class = tables.QuotaTable

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheets.quota_tree(rows)

    def content(self, **kwargs: str) -> dict[str, Any]:
        return super().content() | {"held": summaries.held_by_quotas(self.results)}


class GangList(ListPage):
    section = "gangs"
    filterset_class = filters.GangFilter
    table_class = tables.GangTable
    columns = sheets.GANGS

    def content(self, **kwargs: str) -> dict[str, Any]:
        """A gang that is asked for by its whole name shows its members."""
        content, key = super().content(), self.parameter("name")
        if any(row.key == key for row in content["page"]):
            content["members"] = members = summaries.gang_members(self.results, key)
            content["csv"]["members"] = lambda: sheet(members, {"Pod": itemgetter(0), "Node": itemgetter(1)})
        return content


class Search(ClusterPage):
    section = "search"
    needs = summaries.SEARCHED

    def content(self, **kwargs: str) -> dict[str, Any]:
        text, columns = self.parameter("q"), fields("name", "namespace", "kind", detail="State")
        hits = summaries.search(self.results, text, summaries.MOST_HITS)
        csv = {"search": lambda: sheet(summaries.search(self.results, text, None), columns)}
        return {"hits": hits, "is_cut": summaries.is_cut(hits), "still": True, "csv": csv}

    def answer(self, context: dict[str, Any]) -> HttpResponse:
        """One hit needs no list."""
        hits = context["hits"]
        url = (
            len(hits) == 1
            and not self.download
            and address(self.results.cluster.name, hits[0].kind, hits[0].name, hits[0].namespace)
        )
        return redirect(url) if url else super().answer(context)
