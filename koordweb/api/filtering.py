from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet
from django_filters import ChoiceFilter, IsoDateTimeFilter, NumberFilter
from django_filters.utils import translate_validation
from rest_framework.exceptions import ValidationError
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request


class Filters(BaseFilterBackend):
    """Applies a view's `filterset_class`. django-filter's own backend can describe only one that has a model."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        if not hasattr(view, "filterset_class"):
            return queryset
        filters = view.filterset_class(request.query_params, queryset)
        if not filters.is_valid():
            raise translate_validation(filters.errors)
        values = filters.form.cleaned_data
        values |= {name: _in_utc(name, value) for name, value in values.items() if isinstance(value, datetime)}
        filtered: QuerySet[Any] = filters.qs
        return filtered

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        filters = view.filterset_class.base_filters if hasattr(view, "filterset_class") else {}
        return [_parameter(name, declared) for name, declared in filters.items()]


def _in_utc(name: str, time: datetime) -> datetime:
    """RFC 3339 allows offsets that PostgreSQL refuses."""
    try:
        return time.astimezone(UTC)
    except OverflowError as error:
        raise ValidationError({name: ["Give a time between the years 1 and 9999, in UTC."]}) from error


def _parameter(name: str, declared: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "number" if isinstance(declared, NumberFilter) else "string"}
    if isinstance(declared, ChoiceFilter):
        schema["enum"] = [str(value) for value, _ in declared.extra["choices"]]
    if isinstance(declared, IsoDateTimeFilter):
        schema["format"] = "date-time"
    description = {"description": "Contains this, in any case."} if declared.lookup_expr == "icontains" else {}
    return {"name": name, "in": "query", "schema": schema, **description}
