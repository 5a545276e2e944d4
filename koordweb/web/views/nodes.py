from typing import Any

from koordweb.analysis.filters import BatchFilter, NodeFilter
from koordweb.analysis.history.batch import changes_of
from koordweb.analysis.results import Results
from koordweb.edits.apply import why_read_only
from koordweb.engine.ledger.strategy import InvalidConfig, node_strategy
from koordweb.kube import keys
from koordweb.kube.nodes import Node
from koordweb.web import waterfalls
from koordweb.web.tables import BatchTable, NodeTable
from koordweb.web.views.base import ClusterPage, ListPage

_FINDINGS_SHOWN = 10
_COLOCATION_FIELDS = (
    ("cpuReclaimThresholdPercent", "Reclaim CPU up to, %", ()),
    ("memoryReclaimThresholdPercent", "Reclaim memory up to, %", ()),
    ("cpuCalculatePolicy", "CPU policy", ("usage", "maxUsageRequest")),
    ("memoryCalculatePolicy", "Memory policy", ("usage", "maxUsageRequest", "request")),
    ("batchCPUThresholdPercent", "Cap batch CPU at, %", ()),
    ("midUnallocatedPercent", "Mid from unallocated, %", ()),
)


class NodeList(ListPage):
    template_name = "nodes.html"
    section = "nodes"
    needs = ("Node",)
    rows = staticmethod(Results.nodes)
    filterset_class = NodeFilter
    table_class = NodeTable

    def content(self, **kwargs: str) -> dict[str, Any]:
        content = super().content()
        findings = self.results.findings().exclude(node="").order_by("-rank")
        if not self.download:
            findings = findings.filter(node__in=[row.key for row in content["page"]])
        return content | {"worst": dict(findings.values_list("node", "severity"))}


class BatchList(ListPage):
    template_name = "batch.html"
    section = "batch"
    needs = ("Node", "NodeMetric", "ConfigMap")
    rows = staticmethod(Results.nodes)
    filterset_class = BatchFilter
    table_class = BatchTable

    def content(self, **kwargs: str) -> dict[str, Any]:
        try:
            now = node_strategy(Node(), self.results.installation).settings
        except InvalidConfig:
            now = {}
        fields = [
            (name, label, choices, "unset" if now[name].value is None else now[name].value)
            for name, label, choices in _COLOCATION_FIELDS
            if name in now
        ]
        return super().content() | {"colocation_fields": fields}


class NodePage(ClusterPage):
    template_name = "node.html"
    section = "nodes"

    def content(self, **kwargs: str) -> dict[str, Any]:
        results, node = self.results, self.results.node(kwargs["name"])
        oversold = [name for name in keys.RECLAIMED if name in node.resources and (node.resources[name].free or 0) < 0]
        return {
            "node": node,
            "to_free": {name: waterfalls.to_free(node, name) for name in (keys.CPU, keys.MEMORY)},
            "reclaimed": {name: waterfalls.reclaimed(node, name) for name in keys.RECLAIMED},
            "oversold": {name: [pod for pod in node.pods if pod.requests.get(name)] for name in oversold},
            "findings": results.findings().filter(node=node.name)[:_FINDINGS_SHOWN],
            "batch_changes": changes_of(results.cluster, node.name),
            "admin_id": results.nodes().filter(key=node.name).values_list("pk", flat=True).first(),
            "read_only": why_read_only(results.cluster, self.access),
        }
