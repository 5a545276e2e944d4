from typing import Any

from django.db.models import QuerySet
from django_filters import ChoiceFilter, DateTimeFilter, IsoDateTimeFilter, NumberFilter
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request


class Filters(BaseFilterBackend):
    """django-filter's backend, with a description that needs no model behind the view's `filterset_class`."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        filtered: QuerySet[Any] = DjangoFilterBackend().filter_queryset(request, queryset, view)
        return filtered

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        filters = view.filterset_class.base_filters if hasattr(view, "filterset_class") else {}
        return [_parameter(name, declared) for name, declared in filters.items()]


def _parameter(name: str, declared: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "number" if isinstance(declared, NumberFilter) else "string"}
    if isinstance(declared, ChoiceFilter):
        schema["enum"] = [str(value) for value, _ in declared.extra["choices"]]
    if isinstance(declared, DateTimeFilter | IsoDateTimeFilter):
        schema["format"] = "date-time"
    description = {"description": "Contains this, in any case."} if declared.lookup_expr == "icontains" else {}
    return {"name": name, "in": "query", "schema": schema, **description}
