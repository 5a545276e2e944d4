"""The GPU page."""

from collections.abc import Iterable
from typing import Any

from django.core.paginator import Page, Paginator

from koordweb.analysis.filters import GpuFilter
from koordweb.engine.reports.gpu_room import cards_on, gpu_room
from koordweb.web import sheets
from koordweb.web.downloads import Sheet, sheet
from koordweb.web.tables import GpuTable
from koordweb.web.views.base import ListPage

_NODES_DRAWN, _GROUPS_SHOWN, _SIZES_SHOWN = 25, 30, 10


class GpuList(ListPage):
    section = "gpus"
    filterset_class = GpuFilter
    table_class = GpuTable

    def page_of(self, rows: Any) -> Page[Any]:
        return Paginator(rows, _NODES_DRAWN).get_page(self.request.GET.get("page"))

    def sheet(self, rows: Iterable[Any]) -> Sheet:
        return sheets.gpu_cards(cards_on(self.state, (row.key for row in rows)))

    def content(self, **kwargs: str) -> dict[str, Any]:
        self.state, content = self.results.state(), super().content()
        room = gpu_room(self.state, self.parameter("by"))
        content["csv"]["gpu-pools"] = lambda: sheet(room.groups, sheets.GPU_GROUPS)
        content["csv"]["usual-pods"] = lambda: sheet(room.usual_pods, sheets.USUAL_PODS)
        drawn = cards_on(self.state, (row.key for row in content["page"]))
        return content | {
            "room": room,
            "groups": room.groups[:_GROUPS_SHOWN],
            "usual_pods": room.usual_pods[:_SIZES_SHOWN],
            "cards": {node.name: node.cards for node in drawn},
        }
