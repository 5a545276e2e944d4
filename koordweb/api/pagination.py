from typing import Any

from rest_framework.pagination import PageNumberPagination


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000
    invalid_page_message = "Invalid page. Start from page 1, and follow `next`."
    extra_fields: dict[str, Any] = {}
    """Schemas of what the view adds to each page."""

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        size = {"type": "integer", "minimum": 1, "maximum": self.max_page_size, "default": self.page_size}
        return [
            {"name": self.page_query_param, "in": "query", "schema": {"type": "integer", "minimum": 1, "default": 1}},
            {"name": self.page_size_query_param, "in": "query", "schema": size},
        ]

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        links = {name: {"type": ["string", "null"]} for name in ("next", "previous")}
        fields = {"count": {"type": "integer"}, **links, "results": schema, **self.extra_fields}
        return {"type": "object", "required": list(fields), "properties": fields}


class ResultPages(Pages):
    extra_fields = {
        "as_of": {"type": ["string", "null"], "format": "date-time"},
        "incomplete": {"type": ["string", "null"], "description": "Why the list may lack items. Null if it is whole."},
    }
