from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from koordweb.accounts.access import access_of
from koordweb.analysis import summaries
from koordweb.analysis.rows import HEAT_RESOURCES
from koordweb.analysis.teams.routes import reachable_clusters
from koordweb.analysis.totals import grouped, label_keys
from koordweb.engine.findings import TITLES
from koordweb.inventory.clusters import home_cluster
from koordweb.web import sheets
from koordweb.web.downloads import fields, sheet
from koordweb.web.pictures import heat_map
from koordweb.web.views.base import ClusterPage


def home(request: HttpRequest) -> HttpResponse:
    access = access_of(request.user)
    if first := home_cluster(access) or reachable_clusters(access).exclude(dump__state="failed").first():
        return redirect("overview", first.name)
    return render(request, "no_clusters.html")


class Overview(ClusterPage):
    section = "overview"
    needs = ("Node",)

    def content(self, **kwargs: str) -> dict[str, Any]:
        results, label = self.results, self.parameter("by")
        heats = {name: resource for name, resource in HEAT_RESOURCES.items() if name != "gpu" or self.totals.gpus}
        heat = self.parameter("heat") if self.parameter("heat") in heats else "cpu"
        causes = list(summaries.pending_groups(results.pending(), "cause"))
        figures, findings = results.figures(), summaries.finding_groups(results)
        groups, totals = grouped(figures, label) if label else [], self.totals
        value = {label: lambda group: "(without the label)" if group.value is None else group.value}
        counted = fields("severity") | {"Finding": lambda group: TITLES[group.code]} | fields("code", count="Objects")
        return {
            "csv": {
                "resources": lambda: sheets.resources(totals),
                "supply": lambda: sheets.supply(totals),
                "groups": lambda: sheet(
                    groups, value | fields("nodes") | sheets.GROUPS | (sheets.GPUS if totals.gpus else {})
                ),
                "pending": lambda: sheets.pending_groups(summaries.describe_groups(results, causes, "cause"), "cause"),
                "findings": lambda: sheet(findings, counted),
                "sync": lambda: sheet(results.shown_feeds, sheets.FEEDS),
                "unreadable": lambda: sheet(results.unreadable(None), {"Problem": str}),
            },
            "groups": summaries.describe_groups(results, causes, "cause"),
            "pods_gap": results.gap("Pod"),
            "finding_groups": findings,
            "titles": TITLES,
            "finding_count": sum(group.count for group in findings),
            "some_unread": bool(results.installation.unread),
            "unreadable": results.unreadable(),
            "labels": label_keys(figures),
            "label": label,
            "page": self.page_of(groups) if label else None,
            "heat": heat,
            "heat_resources": heats,
            "heat_map": heat_map(results.nodes().values_list("key", f"{heat}_share")),
        }
