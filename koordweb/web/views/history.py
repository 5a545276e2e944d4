from datetime import timedelta
from typing import Any

from koordweb.analysis.filters import PastWaitFilter
from koordweb.analysis.history.samples import SAMPLED, as_sample
from koordweb.kube import keys
from koordweb.language import gettext as _
from koordweb.web import sheets
from koordweb.web.downloads import sheet
from koordweb.web.pictures import chart
from koordweb.web.tables import PastWaitTable
from koordweb.web.templatetags.figures import title_of
from koordweb.web.views.base import ListPage

_SPANS = {"6h": timedelta(hours=6), "24h": timedelta(hours=24), "7d": timedelta(days=7)}
_SAMPLES_LISTED = 12


class History(ListPage):
    section = "history"
    filterset_class = PastWaitFilter
    table_class = PastWaitTable
    columns = sheets.PAST_WAITS

    def content(self, **kwargs: str) -> dict[str, Any]:
        span = self.parameter("span") if self.parameter("span") in _SPANS else "24h"
        end = self.results.cluster.now()
        start = end - _SPANS[span]
        samples = [as_sample(row) for row in self.results.samples().filter(at__gte=start).order_by("at")]
        has_gpus = any(sample.gpu_allocatable for sample in samples)
        sampled = SAMPLED | ({"gpu": keys.GPU} if has_gpus else {})
        charts = [
            chart(
                title_of(resource),
                resource,
                samples,
                {_("Schedulable"): f"{name}_allocatable", _("Requested"): f"{name}_requested"},
                start,
                end,
            )
            for name, resource in sampled.items()
        ]
        charts += [
            chart(title, "", samples, {title: name}, start, end)
            for title, name in ((_("Pending pods"), "pending"), (_("Nodes"), "nodes"))
        ]
        content = super().content()
        content["csv"]["samples"] = lambda: sheet(reversed(samples), sheets.samples(sampled))
        shown = {"span": span, "spans": list(_SPANS), "charts": charts, "samples": samples[::-1][:_SAMPLES_LISTED]}
        return content | shown | {"has_gpus": has_gpus, "unread": self.results.gap("Node", "Pod")}
