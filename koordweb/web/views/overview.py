from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from koordweb.accounts.access import access_of
from koordweb.inventory.clusters import visible_clusters
from koordweb.web.views.base import ClusterPage

_GROUPS_SHOWN = 10


def home(request: HttpRequest) -> HttpResponse:
    if first := visible_clusters(access_of(request.user)).first():
        return redirect("overview", first.name)
    return render(request, "no_clusters.html")


class Overview(ClusterPage):
    template_name = "overview.html"
    section = "overview"
    needs = ("Node",)

    def content(self, **kwargs: str) -> dict[str, Any]:
        results = self.results
        return {
            "totals": results.analysis and results.analysis.totals,
            "counts": {
                "Pods": None if results.gap("Pod") else results.pods().count(),
                "Reservations": None if results.gap("Reservation") else results.reservations().count(),
                "Pending": None if results.gap("Pod") else results.pending().count(),
            },
            "groups": results.pending_groups(_GROUPS_SHOWN),
            "pods_gap": results.gap("Pod"),
            "unreadable": results.unreadable(),
        }
