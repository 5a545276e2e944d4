"""Every error is `{"code": …, "detail": …}`."""

from typing import Any

from django.http import Http404
from rest_framework.exceptions import APIException, NotAuthenticated, NotFound, ValidationError
from rest_framework.response import Response

from koordweb.analysis.whatif import NotReady
from koordweb.engine.whatif.errors import BadQuestion


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler  # that module loads this one through the settings

    if isinstance(error, BadQuestion):
        place = {"document": error.document or None, "field": error.field or None}
        return Response({"code": "invalid", "detail": str(error), **place}, status=400)
    if isinstance(error, NotReady):
        return Response({"code": "not_ready", "detail": str(error)}, status=409)
    if isinstance(error, Http404):
        error = NotFound(str(error) or None)
    response = exception_handler(error, context)
    if response is None or not isinstance(error, APIException):
        return response
    if isinstance(error, ValidationError):
        fields = error.detail if isinstance(error.detail, dict) else {"request": error.detail}
        detail = " ".join(f"{name}: {' '.join(map(str, problems))}" for name, problems in fields.items())
        response.data = {"code": "invalid", "detail": detail, "fields": fields}
    elif isinstance(error, NotAuthenticated):
        detail = "Send `Authorization: Bearer TOKEN`, with a token from `koordweb token create`."
        response.data = {"code": error.default_code, "detail": detail}
    else:
        response.data = {"code": error.get_codes(), "detail": str(error.detail)}
    return response
