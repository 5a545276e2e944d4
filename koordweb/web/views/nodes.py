from collections.abc import Iterable
from functools import partial
from typing import Any

from django.core.paginator import Paginator
from django.utils.translation import gettext_lazy

from koordweb.analysis.filters import BatchFilter, NodeFilter
from koordweb.analysis.history.batch import changes_of
from koordweb.edits.apply import why_read_only
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, node_strategy
from koordweb.kube import keys
from koordweb.kube.nodes import Node
from koordweb.language import gettext as _
from koordweb.web import sheets, waterfalls
from koordweb.web.downloads import Sheet, sheet
from koordweb.web.tables import BatchTable, NodeTable
from koordweb.web.views.base import ClusterPage, ListPage

_FINDINGS_SHOWN = 10
_COLOCATION_FIELDS = (
    ("cpuReclaimThresholdPercent", gettext_lazy("Reclaim CPU up to, %"), ()),
    ("memoryReclaimThresholdPercent", gettext_lazy("Reclaim memory up to, %"), ()),
    ("cpuCalculatePolicy", gettext_lazy("CPU policy"), ("usage", "maxUsageRequest")),
    ("memoryCalculatePolicy", gettext_lazy("Memory policy"), ("usage", "maxUsageRequest", "request")),
    ("batchCPUThresholdPercent", gettext_lazy("Cap batch CPU at, %"), ()),
    ("midUnallocatedPercent", gettext_lazy("Mid from unallocated, %"), ()),
)


class NodeList(ListPage):
    section = "nodes"
    filterset_class = NodeFilter
    table_class = NodeTable

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheets.nodes(rows, self._worst(), has_gpus=bool(self.totals.gpus))

    def content(self, **kwargs: str) -> dict[str, Any]:
        content = super().content()
        return content | {"worst": self._worst(node__in=[row.key for row in content["page"]])}

    def _worst(self, **among: Any) -> dict[str, str]:
        """The severity of each node's worst finding."""
        return dict(self.results.findings().filter(**among).order_by("-rank").values_list("node", "severity"))


class BatchList(ListPage):
    section = "batch"
    filterset_class = BatchFilter
    table_class = BatchTable

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheets.batch(rows)

    def content(self, **kwargs: str) -> dict[str, Any]:
        try:
            now = node_strategy(Node(), self.results.installation).settings
        except InvalidConfig:
            now = {}
        fields = [
            (name, label, choices, _("unset") if now[name].value is None else now[name].value)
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
        to_free = {name: waterfalls.to_free(node, name) for name in (keys.CPU, keys.MEMORY)}
        reclaimed = {name: waterfalls.reclaimed(node, name) for name in keys.RECLAIMED}
        changes = changes_of(results.cluster, node.name)
        csv = sheets.of_node(node) | {"batch-changes": lambda: sheet(changes, sheets.BATCH_CHANGES)}
        for name, steps in to_free.items():
            csv[f"{name}-to-free"] = partial(sheets.waterfall, steps, name)
        for name, steps in reclaimed.items():
            csv[name.rpartition("/")[2]] = partial(
                sheets.waterfall, steps, name, node.reclaimed[name].state != "unknown"
            )
        return {
            "node": node,
            "to_free": to_free,
            "reclaimed": reclaimed,
            "csv": csv,
            "oversold": {name: [pod for pod in node.pods if pod.requests.get(name)] for name in oversold},
            "findings": Paginator(results.findings().filter(node=node.name), _FINDINGS_SHOWN).page(1),
            "batch_changes": changes,
            "admin_id": results.nodes().filter(key=node.name).values_list("pk", flat=True).first(),
            "read_only": why_read_only(results.cluster, self.access),
        }
