from typing import Any

from koordweb.analysis.filters import NodeFilter
from koordweb.analysis.results import Results
from koordweb.edits.apply import why_read_only
from koordweb.web.tables import NodeTable
from koordweb.web.views.base import ClusterPage, ListPage


class NodeList(ListPage):
    template_name = "nodes.html"
    section = "nodes"
    needs = ("Node",)
    rows = staticmethod(Results.nodes)
    filterset_class = NodeFilter
    table_class = NodeTable


class NodePage(ClusterPage):
    template_name = "node.html"
    section = "nodes"

    def content(self, **kwargs: str) -> dict[str, Any]:
        return {
            "node": self.results.node(kwargs["name"]),
            "admin_id": self.results.nodes().filter(key=kwargs["name"]).values_list("pk", flat=True).first(),
            "read_only": why_read_only(self.results.cluster, self.access),
        }
