from typing import Any

from koordweb.analysis.filters import ReservationFilter
from koordweb.analysis.results import Missing, Results
from koordweb.analysis.summaries import pending_owners
from koordweb.kube.reservations import Reservation
from koordweb.web.tables import ReservationTable
from koordweb.web.views.base import ClusterPage, ListPage


class ReservationList(ListPage):
    template_name = "reservations.html"
    section = "reservations"
    needs = ("Reservation",)
    rows = staticmethod(Results.reservations)
    filterset_class = ReservationFilter
    table_class = ReservationTable


class ReservationPage(ClusterPage):
    template_name = "reservation.html"
    section = "reservations"

    def content(self, **kwargs: str) -> dict[str, Any]:
        report, reservation = self.results.reservation(kwargs["name"]), self.results.get(Reservation, kwargs["name"])
        matches, owners = pending_owners(self.results, report.name)
        return {
            "matches": matches,
            "pending_owners": owners,
            "pods_gap": self.results.gap("Pod"),
            "findings": self.results.findings().filter(kind="Reservation", name=report.name),
            "reservation": report,
            "pods": [key.split("/") for key in report.pods],
            "explanation": self.results.explain(reservation) if reservation.awaits_node else None,
        }


class WhyNot(ClusterPage):
    template_name = "why_not.html"
    section = "reservations"

    def content(self, **kwargs: str) -> dict[str, Any]:
        pod, reservation = self.parameter("pod"), self.parameter("reservation")
        context: dict[str, Any] = {"pod_name": pod, "reservation_name": reservation}
        namespace, _, name = pod.rpartition("/")
        if pod and not namespace:
            keys = self.results.pods().filter(key__endswith=f"/{name}").values_list("key", flat=True)[:2]
            namespace = keys[0].partition("/")[0] if len(keys) == 1 else ""
        try:
            context["match"] = (
                self.results.why_not(namespace or "default", name, reservation) if pod and reservation else None
            )
        except Missing as missing:
            context["problem"] = str(missing)
        return context
