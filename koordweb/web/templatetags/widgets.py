"""Small pieces of pages: bars, term explanations and download links."""

from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import slugify

from koordweb.analysis.summaries import PendingGroup
from koordweb.engine.explain.quota_report import QuotaLine
from koordweb.engine.reports.resources import ResourceLine
from koordweb.kube import classes, keys
from koordweb.kube.quantity import Amounts
from koordweb.language import gettext as _
from koordweb.web.glossary import GLOSSARY
from koordweb.wording import digest

register = template.Library()
register.filter(digest.node_groups)
register.filter(digest.distinct_blockers)
register.filter(digest.about_nodes)
register.filter(digest.is_held_by_quota)
register.filter(digest.unrecorded_message)


@register.filter
def nodes_in(groups: list[digest.NodeGroup]) -> int:
    return sum(group.count for group in groups)


@register.filter
def reservations_in(groups: list[PendingGroup]) -> int:
    return sum(group.count for group in groups if group.example.kind == "Reservation")


@register.filter
def minus(whole: int, part: int) -> int:
    return whole - part


@register.filter
def of_any_class(requests: Amounts, resource: str) -> int:
    """A request for cpu or memory, whether as itself, as batch or as mid."""
    return sum(amount for name, amount in requests.items() if _plain(name) == resource)


@register.filter
def besides_cpu_and_memory(requests: Amounts) -> Amounts:
    return {name: amount for name, amount in requests.items() if _plain(name) not in (keys.CPU, keys.MEMORY)}


def _plain(resource: str) -> str:
    return resource.rpartition("-")[2] if resource in keys.RECLAIMED else resource


@register.inclusion_tag("parts/bar.html")
def bar(line: ResourceLine, by_class: dict[str, Amounts] | None, resource: str) -> dict[str, Any]:
    """Where a resource goes, as shares of one bar."""
    pods = {name: (by_class or {}).get(name, {}).get(resource) for name in classes.PRIORITY_BANDS.values()}
    parts = {
        "kubelet": line.kubelet_reserved,
        "annotation": line.annotation_reserved,
        **pods,
        "idle": line.reservations,
        "others": sum(amount for amount in line.others.values() if amount > 0),
        "free": line.free,
    }
    sizes = {name: size for name, size in parts.items() if size and size > 0}
    whole, start, segments = max(line.capacity, sum(sizes.values()), 1), 0.0, []
    for name, size in sizes.items():
        segments.append((name, f"{start:.2f}", f"{100 * size / whole:.2f}"))
        start += 100 * size / whole
    return {"segments": segments}


@register.inclusion_tag("parts/bar.html")
def meter(part: int | None, whole: int | None, tone: str = "koord-prod") -> dict[str, Any]:
    share = min(100.0, max(0.0, 100 * part / whole)) if part and whole else 0
    return {"segments": [(tone, "0", f"{share:.2f}")]}


@register.inclusion_tag("parts/bar.html")
def quota_bar(line: QuotaLine) -> dict[str, Any]:
    """Demand and use on a bar that ends at max, with a mark at min."""
    whole = max(line.max, line.used, 1)
    ends = {"wanted": line.demand, "borrowed": line.used, "used": min(line.used, line.min)}
    segments = [(name, "0", f"{100 * end / whole:.2f}") for name, end in ends.items()]
    return {"segments": [*segments, ("min", f"{min(99.2, 100 * line.min / whole):.2f}", "0.8")]}


@register.simple_tag
def explain(term: str) -> SafeString:
    """A button that opens the term's explanation. They are kept outside what refreshes, so one stays open."""
    markup = '<button type="button" class="term" popovertarget="term-{}" title="{}" aria-label="{}">?</button>'
    return format_html(markup, slugify(term), _(GLOSSARY[term]), _("Explain: {term}").format(term=_(term)))


@register.simple_tag
def glossary() -> SafeString:
    entries = ((slugify(term), _(term), _(text)) for term, text in GLOSSARY.items())
    return format_html_join("", '<div id="term-{}" popover><b>{}</b> {}</div>', entries)


@register.simple_tag(takes_context=True)
def download(context: template.Context, table: str, text: str = "CSV") -> SafeString:
    request = context["request"]
    label = _("Download {value} as CSV").format(value=table.replace("-", " "))
    if request.method == "POST":
        return format_html(
            '<button class="plain download" form="question" name="csv" value="{}" aria-label="{}">CSV</button>',
            table,
            label,
        )
    query = request.GET.copy()
    query["csv"] = table
    query.pop("page", None)
    return format_html('<a class="download" href="?{}" aria-label="{}">{}</a>', query.urlencode(), label, text)
