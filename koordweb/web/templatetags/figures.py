"""Amounts, times and links, as pages write them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from koordweb.engine.reports.nodes import ResourceLine
from koordweb.kube import cpulist, keys, units

register = template.Library()

_UNKNOWN = SafeString('<span class="unknown">unknown</span>')
_TITLES = {
    keys.CPU: "CPU",
    keys.MEMORY: "Memory",
    keys.PODS: "Pod slots",
    keys.EPHEMERAL_STORAGE: "Ephemeral storage",
    keys.BATCH_CPU: "Batch CPU",
    keys.BATCH_MEMORY: "Batch memory",
    keys.MID_CPU: "Mid CPU",
    keys.MID_MEMORY: "Mid memory",
}
_ABSENCES = {"plugin-off": "switched off", "no-metric": "no metric", "stale": "stale metric", "no-prediction": "absent"}
_HOLDERS = {
    "kubelet": ("K", "reserved by kubelet"),
    "reservation": ("N", "node reservation"),
    "system-qos": ("S", "System QoS, exclusive"),
    "system-qos-shared": ("s", "System QoS, not exclusive"),
    "kubelet-pod": ("P", "pinned by kubelet"),
    "pod": ("P", "pinned to a pod"),
    "hold": ("R", "held by a Reservation"),
}
_PAGES = {"Node": "node", "Pod": "pod", "Reservation": "reservation"}


@register.filter
def amount(value: float | None, resource: str) -> SafeString:
    """The exact figure shows on hover."""
    if not isinstance(value, int | float):
        return _UNKNOWN
    value = round(value)
    written = units.humanize(resource, value).replace("-", "−")
    return format_html('<data value="{}" title="{}">{}</data>', value, units.spell_out(resource, value), written)


@register.filter
def amounts(values: Mapping[str, int] | None) -> SafeString:
    if values is None:
        return _UNKNOWN
    parts = (
        (amount(value, name), "" if name in (keys.CPU, keys.MEMORY) else f" {name.split('/')[-1]}")
        for name, value in values.items()
    )
    return format_html_join(", ", "{}{}", parts) or SafeString("nothing")


@register.filter
def count(value: int | None) -> SafeString:
    return amount(value, "")


@register.filter
def title_of(resource: str) -> str:
    return _TITLES.get(resource, resource)


@register.filter
def absence(state: str) -> str:
    return _ABSENCES.get(state, state)


@register.filter
def holder_mark(kind: str) -> str:
    return _HOLDERS[kind][0]


@register.filter
def holder_title(kind: str) -> str:
    return _HOLDERS[kind][1]


@register.filter
def get(mapping: Mapping[str, Any] | None, key: str) -> Any:
    return mapping.get(key) if mapping else None


@register.filter
def cpu_count(cpus: str) -> int:
    return len(cpulist.parse_or_empty(cpus))


@register.filter
def since(time: datetime | None) -> SafeString:
    return _time(time, units.humanize_span(timezone.now() - time)) if time else _UNKNOWN


@register.filter
def relative(time: datetime) -> SafeString:
    span = time - timezone.now()
    return _time(
        time, f"in {units.humanize_span(span)}" if span.total_seconds() > 0 else f"{units.humanize_span(-span)} ago"
    )


def _time(time: datetime, text: str) -> SafeString:
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', time.isoformat(timespec="seconds"), text)


@register.simple_tag(takes_context=True)
def link(context: template.Context, kind: str, name: str, namespace: str = "", short: bool = False) -> SafeString:
    """An object's name, linked where it has a page."""
    text = f"{namespace}/{name}" if namespace and not short else name
    try:
        url = reverse(_PAGES[kind], args=[context["cluster"].name, *filter(None, [namespace]), name])
    except (KeyError, NoReverseMatch):
        return format_html("{} {}", kind, text)
    return format_html('<a href="{}">{}</a>', url, text)


@register.inclusion_tag("parts/bar.html")
def bar(line: ResourceLine) -> dict[str, Any]:
    """Where a resource goes, as shares of one bar."""
    parts = {
        "kubelet": line.kubelet_reserved,
        "annotation": line.annotation_reserved,
        "pods": line.pods,
        "reservations": line.reservations,
        "free": line.free,
    }
    sizes = {name: max(0, size or 0) for name, size in parts.items()}
    whole, start, segments = max(line.capacity, sum(sizes.values()), 1), 0.0, []
    for name, size in sizes.items():
        segments.append((name, f"{start:.2f}", f"{100 * size / whole:.2f}"))
        start += 100 * size / whole
    return {"segments": segments}
