"""Sums as pages print them: where a resource goes, and what a node is short of."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from koordweb.analysis.totals import Sums, Totals
from koordweb.engine.framework.outcomes import Shortfall
from koordweb.engine.reports.nodes import NodeReport, Reclaimed
from koordweb.kube import keys, units
from koordweb.language import gettext as _
from koordweb.web import rounding
from koordweb.web.templatetags.figures import amount, class_names, title_of
from koordweb.web.waterfalls import TERMS, TITLES, Step, row_of

register = template.Library()

_NODE_KINDS = ("Node", "Pod", "Reservation", "NodeMetric", "NodeResourceTopology", "Device", "ConfigMap", "Deployment")
_GPUS = (*units.WHOLE_CARDS, keys.GPU_MEMORY_RATIO, keys.GPU)


def _figures(resource: str, lines: Sequence[rounding.Line], *, signed: bool = True) -> list[SafeString]:
    """The exact figure shows on hover."""

    def figure(value: int | None, text: str | None) -> SafeString:
        if value is None or text is None:
            return amount(None, resource)
        markup = '<data value="{}" title="{}" class="{}">{}</data>'
        return format_html(
            markup, value, units.spell_out(resource, value), "" if value else "muted", text.replace("-", "−")
        )

    found = zip(lines, rounding.written(resource, lines), strict=True)
    return [
        figure(value, text) if signed or is_total else figure(value and -value, text and _negated(text, value))
        for (value, is_total), text in found
    ]


def _negated(text: str, value: int | None) -> str:
    return f"-{text}" if value and value > 0 else text.removeprefix("-")


@register.filter
def with_figures(steps: list[Step], resource: str) -> list[tuple[Step, SafeString]]:
    return list(zip(steps, _figures(resource, [(step.amount, step.is_total) for step in steps]), strict=True))


@register.filter
def shortfall(short: Shortfall) -> dict[str, SafeString]:
    lines = (short.asked, True), (-short.free, False), (short.short, True)
    return dict(zip(("asked", "free", "short"), _figures(short.resource, lines, signed=False), strict=True))


@register.inclusion_tag("parts/resources.html")
def resource_table(sums: Sums | NodeReport) -> dict[str, Any]:
    """Every resource from capacity to free, without the terms that take nothing from any."""
    by_class = sums.requested_by_class
    rows = {name: row_of(name, line, by_class, class_names(by_class)) for name, line in sums.resources.items()}
    columns = [steps for steps in zip(*rows.values(), strict=True) if any(s.is_total or s.amount != 0 for s in steps)]
    shown = zip(rows, zip(*columns, strict=True), strict=True)
    return {
        "columns": [steps[0] for steps in columns],
        "rows": [(name, with_figures(list(steps), name)) for name, steps in shown],
    }


@register.inclusion_tag("parts/room.html")
def room(sums: Sums | NodeReport) -> dict[str, Any]:
    """What is free of the resources that people look for first. GPUs go by several names, of which one is enough."""
    gpus = [name for name in _GPUS if name in sums.resources][:1]
    lines = {
        name: sums.resources[name] for name in (keys.CPU, keys.MEMORY, *gpus, *keys.RECLAIMED) if name in sums.resources
    }
    return {
        "sums": sums,
        "lines": lines,
        "has_idle": any(line.reservations for line in lines.values()),
        "others": [_(TITLES[code]) for code in TERMS if any(line.others.get(code, 0) > 0 for line in lines.values())],
    }


@register.filter
def is_colocated(totals: Totals) -> bool:
    """Whether batch or mid is, or may be, offered or asked for anywhere."""
    named = {*totals.resources, *(totals.pending_requests or ())}
    return any(name in named or found.amount != 0 for name, found in totals.computed.items())


@register.filter
def gaps(node: NodeReport) -> list[str]:
    """Why objects that a node's page rests on could not be read."""
    return list(dict.fromkeys(text for kind, text in node.unknown.items() if kind in _NODE_KINDS))


@register.filter
def offered(node: NodeReport) -> list[str]:
    """The batch and mid resources that have a figure, recomputed or published."""
    return [name for name, found in node.reclaimed.items() if found.state == "computed" or found.published]


@register.filter
def not_offered(node: NodeReport) -> list[tuple[str, Reclaimed]]:
    """The batch and mid resources that cannot be recomputed: one entry for all that have the same reason."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name, found in node.reclaimed.items():
        if found.state != "computed":
            alike[found.state].append(name)
    return [
        (
            _("Batch and mid") if len(names) == len(keys.RECLAIMED) else _(", ").join(map(title_of, names)),
            node.reclaimed[names[0]],
        )
        for names in alike.values()
    ]
