"""Describing a view. It declares the `response_type` that it answers with, and any `body` and further `errors`."""

import re
from typing import Any

from django.conf import settings
from django.urls import resolve
from drf_spectacular.drainage import warn
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework.mixins import ListModelMixin

from koordweb.api.errors import MEANINGS, Error
from koordweb.api.schema.components import typed

_ALWAYS = (400, 401, 404, 429)
_OF_WRITES = (403, 413, 415)
_PATH_PARAMETERS = {"cluster": "The cluster's name, which may hold slashes."}


class StructSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is None:
            return None
        statuses = {*_ALWAYS, *(() if self.method == "GET" else _OF_WRITES), *getattr(self.view, "errors", ())}
        for status in sorted(statuses):
            operation["responses"].setdefault(str(status), {"$ref": f"#/components/responses/Error{status}"})
        if "requestBody" in operation:
            operation["requestBody"]["required"] = True
        return operation

    def get_operation_id(self) -> str:
        name = resolve(re.sub(r"{\w+}", "1", self.path)).url_name
        return f"{self.method.lower()}_{name}".replace("-", "_")

    def get_tags(self) -> list[str]:
        return [self.path.partition("{cluster}/")[2].partition("/")[0] or "clusters"]

    def get_description(self) -> str:  # type: ignore[override]
        """The view's own, since an inherited docstring would describe its base class."""
        return " ".join((type(self.view).__doc__ or "").split())

    def get_override_parameters(self) -> list[Any]:
        return [
            OpenApiParameter(name, _path_type(name, self.path_regex), "path", True, _PATH_PARAMETERS.get(name, ""))
            for name in re.findall(r"{(\w+)}", self.path)
        ]

    def get_request_serializer(self) -> Any:
        body = getattr(self.view, "body", None)
        return body and {"application/json": typed(body)}

    def get_response_serializers(self) -> Any:
        response_type = getattr(self.view, "response_type", None)
        if response_type is None:
            warn("Give this view a `response_type`: the type of what it answers with.")
        return {200: OpenApiResponse(typed(response_type), "A page." if self._is_list_view() else "The answer.")}

    def _is_list_view(self, serializer: Any = None) -> bool:
        """Spectacular guesses from the path. It then wraps the type in an array, and that in a page."""
        return self.method == "GET" and isinstance(self.view, ListModelMixin)


def add_error_responses(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A post-processing hook of drf-spectacular."""
    result["components"]["responses"] = {
        f"Error{status}": {"description": meaning, "content": {"application/json": {"schema": typed(Error)}}}
        for status, meaning in MEANINGS.items()
    }
    return result


def _path_type(name: str, route: str) -> dict[str, Any]:
    return {"type": "integer", "minimum": 0} if f"<int:{name}>" in route else {"type": "string", "minLength": 1}


class _BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "koordweb.api.authentication.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer", "description": "From the tokens page or `koordweb token create`."}


class _SessionScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "koordweb.api.authentication.BrowserAuthentication"
    name = "session"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        description = "A signed-in browser. Anything but a GET also needs the `X-CSRFToken` header."
        return {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME, "description": description}
