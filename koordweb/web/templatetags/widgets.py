"""Small pieces of pages: bars, term explanations and download links."""

from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import slugify

from koordweb.engine.reports.resources import ResourceLine
from koordweb.kube import classes
from koordweb.kube.quantity import Amounts
from koordweb.web.glossary import GLOSSARY

register = template.Library()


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


@register.simple_tag
def explain(term: str) -> SafeString:
    """A button that opens the term's explanation. They are kept outside what refreshes, so one stays open."""
    markup = '<button type="button" class="term" popovertarget="term-{}" title="{}" aria-label="Explain: {}">?</button>'
    return format_html(markup, slugify(term), GLOSSARY[term], term)


@register.simple_tag
def glossary() -> SafeString:
    entries = ((slugify(term), term, text) for term, text in GLOSSARY.items())
    return format_html_join("", '<div id="term-{}" popover><b>{}</b> {}</div>', entries)


@register.simple_tag(takes_context=True)
def download(context: template.Context, table: str) -> SafeString:
    request = context["request"]
    label = f"Download {table.replace('-', ' ')} as CSV"
    if request.method == "POST":
        return format_html(
            '<button class="plain download" form="question" name="csv" value="{}" aria-label="{}">CSV</button>',
            table,
            label,
        )
    query = request.GET.copy()
    query["csv"] = table
    query.pop("page", None)
    return format_html('<a class="download" href="?{}" aria-label="{}">CSV</a>', query.urlencode(), label)
