"""What a list's filters offer: the values that occur, in words."""

from collections.abc import Iterable

from django import template
from django.forms import BoundField

from koordweb.analysis.filters import Listing
from koordweb.analysis.occurring import NO_FIGURE
from koordweb.analysis.results import Results
from koordweb.analysis.rows import HEAT_RESOURCES
from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.findings import TITLES
from koordweb.language import gettext, gettext_noop
from koordweb.web.templatetags.figures import address, title_of
from koordweb.wording import say

register = template.Library()
register.simple_tag(address)

_MESSAGES = {"cause": CAUSES, "code": TITLES, "finding": TITLES}
_BANDS = {
    "0-25": gettext_noop("up to 25%"),
    "over-100": gettext_noop("over 100%"),
    NO_FIGURE: gettext_noop("no figure"),
}


@register.simple_tag
def occurring_in(results: Results, filters: Listing, name: str) -> Iterable[str]:
    """What is stored is of the whole cluster, so a viewer of some namespaces is offered what their own rows have."""
    if results.scope:
        return filter(
            None, filters.queryset.order_by().values_list(filters.filters[name].field_name, flat=True).distinct()
        )
    return results.analysis.occurring[name] if results.analysis and results.analysis.occurring else ()


@register.filter
def offered(field: BoundField, occurring: Iterable[str]) -> list[tuple[str, str]]:
    """Values and their words. The chosen value stays on offer when its last row has gone."""
    values = {*occurring, *filter(None, [chosen(field)])}
    declared = dict(getattr(field.field.widget, "choices", ()))
    if field.name in _MESSAGES:
        known = _MESSAGES[field.name]
        worded = {value: say(known[value]) if value in known else declared.get(value, value) for value in values}
        pairs = ((value, text[:1].upper() + text[1:]) for value, text in worded.items())
        return sorted(pairs, key=lambda pair: (pair[0] in known, pair[1].lower()))
    listed = [
        (value, _band(value) if field.name == "taken" else text) for value, text in declared.items() if value in values
    ]
    return listed + [(value, value) for value in sorted(values - declared.keys())]


@register.filter
def chosen(field: BoundField) -> str:
    return "" if field.errors else str(field.value() or "").strip()


def _band(value: str) -> str:
    resource, _, band = value.partition(":")
    low, _, high = band.partition("-")
    words = gettext(_BANDS[band]) if band in _BANDS else gettext("{low} to {high}%").format(low=low, high=high)
    return gettext("{subject}: {text}").format(subject=title_of(HEAT_RESOURCES[resource]), text=words)
