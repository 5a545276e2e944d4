"""What every page of a cluster shares."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.generic import TemplateView
from django_filters import FilterSet
from django_tables2 import RequestConfig, Table

from koordweb.accounts.access import Access, access_of
from koordweb.analysis.results import Missing, Results
from koordweb.inventory.clusters import visible_clusters

ROWS_PER_PAGE = 50


class ClusterPage(TemplateView):
    section: str
    needs: tuple[str, ...] = ()
    """The kinds without which the page would mislead."""

    @cached_property
    def access(self) -> Access:
        return access_of(self.request.user)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        context: dict[str, Any] = {"clusters": visible_clusters(self.access), "section": self.section}
        try:
            self.results = Results.for_viewer(self.access, kwargs.pop("cluster"))
            context |= {"cluster": self.results.cluster, "results": self.results}
            if self.results.analysis is None:
                return render(request, "first_sync.html", context)
            return self.render_to_response(context | {"gap": self.results.gap(*self.needs)} | self.content(**kwargs))
        except Missing as missing:
            return self._missing(context | {"problem": str(missing)})

    def content(self, **kwargs: str) -> dict[str, Any]:
        raise NotImplementedError

    def _missing(self, context: dict[str, Any]) -> HttpResponseBase:
        # htmx swaps in only a success, and an open page should learn that its object has gone.
        return render(self.request, "404.html", context, status=200 if "HX-Request" in self.request.headers else 404)


class ListPage(ClusterPage):
    rows: Callable[[Results], QuerySet[Any]]
    filterset_class: type[FilterSet]
    table_class: type[Table]

    def content(self, **kwargs: str) -> dict[str, Any]:
        filters = self.filterset_class(self.request.GET, self.rows(self.results))
        table = self.table_class(filters.qs)
        RequestConfig(self.request, paginate=False).configure(table)
        table.paginate(per_page=ROWS_PER_PAGE)
        table.page = table.paginator.get_page(self.request.GET.get("page"))
        return {"filters": filters, "table": table}
