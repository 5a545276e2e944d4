from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext_lazy

from koordweb.analysis.filters import ReservationFilter, TypedNode
from koordweb.analysis.results import Missing
from koordweb.analysis.summaries import MOST_MATCHES, named, pending_owners
from koordweb.kube.reservations import Reservation
from koordweb.web import sheets
from koordweb.web.downloads import Sheet, sheet
from koordweb.web.tables import ReservationTable
from koordweb.web.views.base import ClusterPage, ListPage


class _Filter(ReservationFilter):
    node = TypedNode(label=gettext_lazy("Node"))


class ReservationList(ListPage):
    section = "reservations"
    filterset_class = _Filter
    table_class = ReservationTable

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheets.reservations([row.report for row in rows])


class ReservationPage(ClusterPage):
    template_name = "reservation.html"
    section = "reservations"

    def content(self, **kwargs: str) -> dict[str, Any]:
        report, reservation = self.results.reservation(kwargs["name"]), self.results.get(Reservation, kwargs["name"])
        matches, owners = pending_owners(self.results, report.name, MOST_MATCHES)
        explanation = self.results.explain(reservation, self.download == "nodes") if reservation.awaits_node else None
        return {
            "csv": {
                "usage": lambda: sheets.usage(report),
                "pending-owners": lambda: sheet(pending_owners(self.results, report.name, None)[0], sheets.OWNERS),
                **(sheets.of_explanation(explanation) if explanation else {}),
            },
            "matches": matches,
            "pending_owners": owners,
            "pods_gap": self.results.gap("Pod"),
            "findings": self.results.findings().filter(kind="Reservation", name=report.name),
            "reservation": report,
            "pods": [key.split("/") for key in report.pods],
            "explanation": explanation,
        }


class WhyNot(ClusterPage):
    template_name = "why_not.html"
    section = "reservations"

    def content(self, **kwargs: str) -> dict[str, Any]:
        pod, reservation = self.parameter("pod"), self.parameter("reservation")
        context: dict[str, Any] = {"pod_name": pod, "reservation_name": reservation}
        if not (pod and reservation):
            return context
        try:
            namespace, _, name = named(self.results.pods(), "pod", pod).rpartition("/")
            reservation = named(self.results.reservations(), "Reservation", reservation)
            match = self.results.why_not(namespace or "default", name, reservation)
        except Missing as missing:
            return context | {"problem": str(missing)}
        return context | {"match": match, "csv": {"tests": lambda: sheet(match.checks, sheets.CHECKS)}}
