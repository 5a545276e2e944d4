"""The list of namespaces and pools, and the page of each namespace."""

from operator import attrgetter
from typing import Any

from koordweb.analysis import summaries
from koordweb.analysis.namespaces import NEEDS, ORDERINGS, Namespaces
from koordweb.web import sheets
from koordweb.web.downloads import Columns, fields, figures, of, sheet, with_unit
from koordweb.web.views.base import ClusterPage

_GROUPS_SHOWN = 10


def _use(resource: str, title: str) -> Columns:
    titles = {"requested": "requested", "measured": "requested by measured pods", "used": "used", "idle": "idle"}
    columns = figures(**{name: with_unit(f"{title} {words}", resource) for name, words in titles.items()})
    return of(attrgetter(resource), columns)


_USAGE = figures("pods", unmeasured="Pods without a metric") | _use("cpu", "CPU") | _use("memory", "Memory")
_NAMESPACES = fields(name="Namespace") | figures("pending", unreadable="Unreadable pods") | _USAGE
_POOLS = fields(name="Pool", label="Label", nodes="Nodes") | _USAGE
_WORKLOADS = fields(name="Workload", kind="Kind", priority_classes="Priority classes") | _USAGE


class _UsagePage(ClusterPage):
    section = "namespaces"
    needs = NEEDS

    def listed(self, name: str, rows: list[Any], columns: Columns) -> dict[str, Any]:
        """The context of a table of usage, filtered and sorted as the address asks."""
        text, sort = self.parameter("name").lower(), self.parameter("sort")
        rows = [row for row in rows if text in (row.name or "").lower()]
        if sort in ORDERINGS:
            value = attrgetter(sort)
            known = sorted((row for row in rows if value(row) is not None), key=value, reverse=sort != "name")
            rows = known + [row for row in rows if value(row) is None]
        return {"table_name": name, "page": self.page_of(rows), "csv": {name: lambda: sheet(rows, columns)}}


class NamespaceList(_UsagePage):
    def content(self, **kwargs: str) -> dict[str, Any]:
        found = Namespaces(self.results)
        if self.parameter("by") == "pool" and not self.results.scope:
            pools = found.pools(self.parameter("label"))
            return self.listed("pools", pools, _POOLS) | {"total": found.total(), "worst": next(iter(pools), None)}
        rows = found.rows()
        return self.listed("namespaces", rows, _NAMESPACES) | {"total": found.total(), "worst": next(iter(rows), None)}


class NamespacePage(_UsagePage):
    template_name = "namespace.html"

    def content(self, **kwargs: str) -> dict[str, Any]:
        results, name, found = self.results, kwargs["namespace"], Namespaces(self.results)
        report, content = found.report(name), self.listed("workloads", found.workloads(name), _WORKLOADS)
        groups = summaries.pending_groups(results.pending().filter(kind="Pod", namespace=name), "workload")
        shown = summaries.describe_groups(results, groups[: _GROUPS_SHOWN + 1], "workload")
        content["csv"]["pending"] = lambda: sheets.pending_groups(
            summaries.describe_groups(results, groups, "workload"), "workload"
        )
        content["csv"]["quotas"] = lambda: sheets.quotas(report.quotas, {}, {})
        return content | {
            "total": report,
            "groups": shown[:_GROUPS_SHOWN],
            "has_more": len(shown) > _GROUPS_SHOWN,
            "held": summaries.held_by_quotas(results),
        }
