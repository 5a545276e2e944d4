"""The rarer terms between schedulable and free."""

from django import template

from koordweb.engine.reports.resources import ResourceLine
from koordweb.web.waterfalls import TERMS

register = template.Library()


@register.filter
def other_terms(lines: dict[str, ResourceLine]) -> list[tuple[str, str, str]]:
    """The code, title and reason of each that some line has."""
    return [(code, *words) for code, words in TERMS.items() if any(code in line.others for line in lines.values())]


@register.filter
def is_amplified(lines: dict[str, ResourceLine]) -> bool:
    return any(line.amplified for line in lines.values())
