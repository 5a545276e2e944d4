from typing import Any

from django.utils.translation import gettext_lazy

from koordweb.analysis import summaries
from koordweb.analysis.filters import PendingFilter
from koordweb.analysis.namespaces import risk_of
from koordweb.analysis.results import Missing
from koordweb.engine.reports.eviction import is_evictable
from koordweb.inventory.mirror import key_of
from koordweb.kube.pods import Pod
from koordweb.web import sheets
from koordweb.web.downloads import sheet
from koordweb.web.tables import PendingTable
from koordweb.web.views.base import ClusterPage, ListPage
from koordweb.wording.markdown import as_markdown

_VIEWS = {
    "workload": gettext_lazy("By workload"),
    "cause": gettext_lazy("By cause"),
    "gang": gettext_lazy("By gang"),
    "pod": gettext_lazy("Every pod"),
}


class PendingList(ListPage):
    section = "pending"
    filterset_class = PendingFilter
    table_class = PendingTable
    columns = sheets.PENDING

    def content(self, **kwargs: str) -> dict[str, Any]:
        by = self.parameter("by") if self.parameter("by") in _VIEWS else "workload"
        if by == "pod":
            content = super().content()
        else:
            rows = summaries.pending_groups(self.filters.qs, by)
            page = self.page_of(rows)
            content = {
                "filters": self.filters,
                "page": page,
                "groups": summaries.describe_groups(self.results, page, by),
                "csv": {
                    "pending": lambda: sheets.pending_groups(summaries.describe_groups(self.results, rows, by), by)
                },
            }
        content["csv"]["starting"] = lambda: sheet(
            sorted(key for node in self.results.figures() for key in node.starting), {"Pod": str}
        )
        return content | {"by": by, "views": _VIEWS}


class PodPage(ClusterPage):
    template_name = "pod.html"
    section = "pending"

    def content(self, **kwargs: str) -> dict[str, Any]:
        results, namespace, name = self.results, kwargs["namespace"], kwargs["name"]
        record = results.past_waits().filter(key=key_of(namespace, name)).first()
        context: dict[str, Any] = {"namespace": namespace, "name": name, "past": record and record.report}
        try:
            pod = results.get(Pod, name, namespace)
        except Missing as missing:
            if record is None:
                raise
            return context | {"gone": str(missing)}
        findings = results.findings().filter(kind="Pod", name=name)
        context |= {
            "pod": results.pod_report(pod),
            "findings": [row for row in findings if row.report.namespace == namespace],
        }
        if "node" in self.request.GET:
            context["compared"] = results.choice(pod, self.parameter("node"))
        if pod.node and not pod.finished and is_evictable(pod):
            context["eviction"] = risk_of(results, pod)
        if not pod.awaits_node:
            return context | {"section": "nodes"}
        explanation, url = (
            results.explain(pod, every_node=self.download == "nodes"),
            self.request.build_absolute_uri(self.request.path),
        )
        return context | {
            "explanation": explanation,
            "csv": sheets.of_explanation(explanation),
            "markdown": as_markdown(explanation, results.cluster.name, url, results.as_of),
        }
