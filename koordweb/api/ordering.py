"""`?ordering=-free_cpu,name`. A view's `orderings` maps each public name to a column, or to an item's attribute."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from django.db.models import F, QuerySet
from rest_framework.exceptions import ValidationError

PARAMETER = "ordering"


def same_names(*names: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in names} | renamed


def ordered(items: Any, asked: str, orderings: Mapping[str, str]) -> Any:
    """Unknown values come last either way. Ties keep the list's own order, so that pages do not overlap."""
    terms = [term.strip() for term in asked.split(",") if term.strip()]
    if unknown := [term for term in terms if term.removeprefix("-") not in orderings]:
        problem = f"This list cannot be ordered by {unknown[0]!r}. Use any of {', '.join(orderings)}."
        raise ValidationError({PARAMETER: [problem]})
    keys: dict[str, bool] = {}
    for term in terms:
        keys.setdefault(orderings[term.removeprefix("-")], term.startswith("-"))
    if keys and isinstance(items, QuerySet):
        columns = [(F(column).desc if down else F(column).asc)(nulls_last=True) for column, down in keys.items()]
        return items.order_by(*columns, *(items.query.order_by or items.model._meta.ordering or ["pk"]))
    for attribute, down in reversed(keys.items()):
        value = attrgetter(attribute)
        known = sorted((item for item in items if value(item) is not None), key=value, reverse=down)
        items = known + [item for item in items if value(item) is None]
    return items


def describe(orderings: Mapping[str, str]) -> dict[str, Any]:
    terms = [sign + name for name in orderings for sign in ("", "-")]
    return {
        "name": PARAMETER,
        "in": "query",
        "description": "What to sort by, with `-` for descending. Unknown values come last.",
        "style": "form",
        "explode": False,
        "schema": {"type": "array", "items": {"type": "string", "enum": terms}},
    }
