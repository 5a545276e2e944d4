"""What every page of a cluster shares."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views import View
from django_filters import FilterSet
from django_tables2 import RequestConfig, Table

from koordweb.accounts.access import Access, access_of
from koordweb.analysis.results import Missing, Results
from koordweb.inventory.clusters import visible_clusters
from koordweb.web.downloads import table_as_csv

ROWS_PER_PAGE = 50
MOST_CSV_ROWS = 50_000


class ClusterPage(View):
    template_name: str
    section: str
    needs: tuple[str, ...] = ()
    """The kinds without which the page would mislead."""

    @cached_property
    def access(self) -> Access:
        return access_of(self.request.user)

    @cached_property
    def download(self) -> str:
        """The name of the table that is wanted as CSV, if any."""
        return self.request.POST.get("csv") or self.request.GET.get("csv", "")

    def get(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        context: dict[str, Any] = {"clusters": visible_clusters(self.access), "section": self.section}
        try:
            self.results = Results.for_viewer(self.access, kwargs.pop("cluster"))
            context |= {"cluster": self.results.cluster, "results": self.results}
            if self.results.analysis is None:
                return render(request, "importing.html" if self.results.dump else "first_sync.html", context)
            context |= {"gap": self.results.gap(*self.needs), "totals": self.results.analysis.totals}
            return self.answer(context | self.content(**kwargs))
        except Missing as missing:
            # htmx swaps in only a success, and an open page should learn that its object has gone.
            status = 200 if "HX-Request" in request.headers else 404
            return render(request, "404.html", context | {"problem": str(missing)}, status=status)

    def content(self, **kwargs: str) -> dict[str, Any]:
        raise NotImplementedError

    def answer(self, context: dict[str, Any]) -> HttpResponse:
        page = render_to_string(self.template_name, context, self.request)
        if not self.download:
            return HttpResponse(page)
        if "filters" in context and (errors := context["filters"].errors):
            # A page says which filter it left out; a file could not.
            lines = (f"{name}: {' '.join(causes)}\n" for name, causes in errors.items())
            return HttpResponse("".join(lines), content_type="text/plain; charset=utf-8", status=400)
        if (response := table_as_csv(page, self.download)) is None:
            raise Missing("This page no longer has that table.")
        return response

    def parameter(self, name: str) -> str:
        return self.request.GET.get(name, "").replace("\0", "").strip()[:400]

    def page_of(self, rows: Any) -> Page[Any]:
        """A download has every row."""
        paginator = Paginator(rows, MOST_CSV_ROWS if self.download else ROWS_PER_PAGE)
        return paginator.get_page(None if self.download else self.request.GET.get("page"))


class ListPage(ClusterPage):
    rows: Callable[[Results], QuerySet[Any]]
    filterset_class: type[FilterSet]
    table_class: type[Table]

    @cached_property
    def filters(self) -> Any:
        return self.filterset_class(self.request.GET, self.rows(self.results))

    def content(self, **kwargs: str) -> dict[str, Any]:
        table = self.table_class(self.filters.qs)
        RequestConfig(self.request, paginate=False).configure(table)
        return {"filters": self.filters, "table": table, "page": self.page_of(table.data.data)}
