from typing import Any

from koordweb.analysis.filters import PendingFilter
from koordweb.analysis.results import Results
from koordweb.kube.pods import Pod
from koordweb.web.tables import PendingTable
from koordweb.web.views.base import ClusterPage, ListPage


class PendingList(ListPage):
    template_name = "pending.html"
    section = "pending"
    needs = ("Pod",)
    rows = staticmethod(Results.pending)
    filterset_class = PendingFilter
    table_class = PendingTable


class PodPage(ClusterPage):
    template_name = "pod.html"
    section = "pending"

    def content(self, **kwargs: str) -> dict[str, Any]:
        pod = self.results.get(Pod, kwargs["name"], kwargs["namespace"])
        if not pod.awaits_node:
            return {"pod": self.results.pod_report(pod), "section": "nodes"}
        return {"pod": self.results.pod_report(pod), "explanation": self.results.explain(pod)}
