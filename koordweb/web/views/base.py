"""What every page of a cluster shares."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views import View
from django_tables2 import Table

from koordweb.accounts.access import Access, access_of
from koordweb.analysis.filters import Listing
from koordweb.analysis.results import Missing
from koordweb.analysis.teams.routes import Closed, reachable_clusters, results_for
from koordweb.kube.text import visible
from koordweb.language import gettext as _
from koordweb.web.downloads import Columns, Sheet, as_csv, sheet

ROWS_PER_PAGE = 50


class ClusterPage(View):
    section: str
    template_name = ""
    """By default, that of its section."""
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
        context: dict[str, Any] = {"clusters": reachable_clusters(self.access), "section": self.section}
        try:
            self.results = results_for(request, self.access, kwargs.pop("cluster"))
            context |= {"cluster": self.results.cluster, "results": self.results}
            if self.results.analysis is None and self.download:
                return _refusal(self.results.gap("Node"), 409)
            if self.results.analysis is None:
                return render(request, "importing.html" if self.results.dump else "first_sync.html", context)
            self.totals = self.results.analysis.totals
            context |= {"gap": self.results.gap(*self.needs), "totals": self.totals}
            return self.answer(context | self.content(**kwargs))
        except Missing as missing:
            # htmx swaps in only a success, and an open page should learn that its object has gone.
            status = 200 if "HX-Request" in request.headers else 404
            return render(request, "404.html", context | {"problem": str(missing)}, status=status)
        except Closed as closed:
            if self.section == "overview":
                return redirect("pending", closed.results.cluster.name)
            context |= {"cluster": closed.results.cluster, "results": closed.results, "still": True}
            return render(request, "closed.html", context | {"problem": str(closed)}, status=403)

    def content(self, **kwargs: str) -> dict[str, Any]:
        """The template's context. Under `csv` it has the page's downloads, and under `too_many` any `TooMany`."""
        raise NotImplementedError

    def answer(self, context: dict[str, Any]) -> HttpResponse:
        template = self.template_name or f"{self.section}.html"
        if refusal := context.get("too_many"):
            page = render_to_string(template, context, self.request)
            return HttpResponse(page, status=refusal.status, headers=refusal.headers)
        if not self.download:
            return render(self.request, template, context)
        if "filters" in context and (errors := context["filters"].errors):
            return _refusal("\n".join(f"{name}: {' '.join(causes)}" for name, causes in errors.items()), 400)
        if self.download not in context.get("csv", ()):
            raise Missing(_("This page no longer has that table."))
        rows = list(context["csv"][self.download]())
        gap = context["gap"] or context.get("pods_gap")
        return _refusal(gap, 409) if gap and len(rows) == 1 else as_csv(self.download, rows)

    def parameter(self, name: str) -> str:
        return self.request.GET.get(name, "").replace("\0", "").strip()[:400]

    def page_of(self, rows: Any) -> Page[Any]:
        return Paginator(rows, ROWS_PER_PAGE).get_page(self.request.GET.get("page"))


class ListPage(ClusterPage):
    filterset_class: type[Listing]
    table_class: type[Table]
    columns: Columns
    """Those of its CSV."""

    @cached_property
    def needs(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.filterset_class.needs

    @cached_property
    def filters(self) -> Any:
        """Without the ordering, which a page takes from its column headings."""
        filters = self.filterset_class(self.request.GET, self.filterset_class.rows(self.results))
        del filters.filters["ordering"]
        if not self.totals.gpus and "gpus" in filters.filters:
            del filters.filters["gpus"], filters.filters["gpu_model"]
            if taken := filters.filters.get("taken"):
                taken.extra["choices"] = [own for own in taken.extra["choices"] if not own[0].startswith("gpu:")]
        return filters

    def content(self, **kwargs: str) -> dict[str, Any]:
        hidden = () if self.totals.gpus else ("free_gpus",)
        table = self.table_class([], order_by=self.request.GET.getlist("sort") or None, exclude=hidden)
        terms = [term for alias in table.order_by or () for term in table.columns[alias.bare].order_by]
        rows = self.filterset_class.base_filters["ordering"].filter(self.filters.qs, terms)
        csv = {table.sheet_name: lambda: self.sheet(rows.iterator())}
        return {"filters": self.filters, "table": table, "page": self.page_of(rows), "csv": csv}

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheet(rows, self.columns)


def _refusal(cause: str, status: int) -> HttpResponse:
    """In place of a file that would mislead. A page says what it left out; a file could not."""
    return HttpResponse(f"{visible(cause)}\n", content_type="text/plain; charset=utf-8", status=status)
