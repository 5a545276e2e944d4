"""Every error is `{"code": …, "detail": …}`."""

from http import HTTPStatus
from typing import Any

import msgspec
from django.conf import settings
from django.contrib.admin.exceptions import DisallowedModelAdminLookup, DisallowedModelAdminToField
from django.contrib.sessions.exceptions import SessionInterrupted
from django.core import exceptions as django_errors
from django.http import Http404
from django.http.multipartparser import MultiPartParserError
from rest_framework.exceptions import (
    APIException,
    NotAuthenticated,
    NotFound,
    PermissionDenied,
    UnsupportedMediaType,
    ValidationError,
)
from rest_framework.response import Response

from koordweb.analysis.turns import TooMany
from koordweb.analysis.whatif import NotReady
from koordweb.engine.admission.errors import BadQuestion
from koordweb.inventory.dumps.uploads import WHO_MAY_UPLOAD
from koordweb.kube.units import printable
from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES, size
from koordweb.wording import say

MEANINGS = {
    400: "A parameter or the body cannot be used.",
    401: "There is no sign-in, or the token is not valid.",
    403: "The caller's role, or the cluster, does not allow it; or a browser sent no CSRF token.",
    404: "There is no such thing that the caller may see.",
    409: "It cannot be done in the present state.",
    413: "The request is too large.",
    415: "The body's media type is not accepted.",
    429: "Too many requests, or too many questions or plans under way. `Retry-After` says how long to wait.",
}


class Error(msgspec.Struct):
    """Some codes add fields: `invalid` has `fields`, or the `document` and `field` of a manifest."""

    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the next step, for people."""


def outside_error(status: int) -> dict[str, str]:
    """For a refusal by the web server or by Django, which give only a status."""
    largest = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 1024**2
    known = {
        400: ("bad_request", "The request is not well-formed HTTP. Check the client, and any proxy on the way."),
        403: ("csrf_failed", "The request lacks a CSRF token. Send the X-CSRFToken header, or use an API token."),
        404: ("not_found", "There is no such route. Start from /api/v1/clusters/."),
        413: ("too_large", f"The request is larger than {largest} MiB. Send less at a time."),
        500: ("server_error", "koordweb failed, and its log says why. If this was a write, check whether it was made."),
    }
    code, detail = known.get(status) or (HTTPStatus(status).name.lower(), f"{HTTPStatus(status).phrase}.")
    return {"code": code, "detail": detail}


def why_bad(error: Exception) -> str:
    """The cause of a refusal by Django, whose own words are for developers and may repeat the request."""
    match error:
        case django_errors.DisallowedHost():
            advice = "Set KOORDWEB_URL to the address that you use, or add its name to KOORDWEB_ALLOWED_HOSTS."
            return f"koordweb does not answer to this Host name. {advice}"
        case django_errors.TooManyFilesSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            return f"The upload has more than {most} files. Pack them into one zip or tar file."
        case django_errors.TooManyFieldsSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
            return f"The request has more than {most:,} fields or parameters. Send fewer at a time."
        case django_errors.RequestDataTooBig():
            largest = size(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
            return f"The form's text is larger than {largest}. Send a dump as a file, as with curl's `-F file=@NAME`."
        case MultiPartParserError():
            return "The body is not the multipart form that its Content-Type announces. Let the client set that header."
        case SessionInterrupted():
            return "Your session was ended while this request ran. Sign in again."
        case DisallowedModelAdminLookup() | DisallowedModelAdminToField():
            return "This list cannot be filtered by that field. Open it without the address's parameters."
    return f"The request cannot be used: {printable(str(error)[:200]).rstrip('.')}."


def upload_error(status: int) -> dict[str, str]:
    """For an upload that is refused by its headers alone."""
    code, detail = {
        401: ("not_authenticated", "A large upload needs a valid token or sign-in."),
        403: ("permission_denied", WHO_MAY_UPLOAD),
        413: (
            "too_large",
            f"The upload is larger than {size(LARGEST_FILE_BYTES)}. Compress it, or use `koordweb export`.",
        ),
        503: ("database_unavailable", "The database did not say in time who you are. Try again."),
    }[status]
    return {"code": code, "detail": detail}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler  # that module loads this one through the settings

    if isinstance(error, BadQuestion):
        place = {"document": say(error.document) or None, "field": error.field or None}
        return Response({"code": "invalid", "detail": say(error.message), **place}, status=400)
    if isinstance(error, NotReady):
        return Response({"code": "not_ready", "detail": str(error)}, status=409)
    if isinstance(error, TooMany):
        return Response({"code": error.code, "detail": str(error)}, error.status, headers=error.headers)
    if isinstance(error, Http404):
        error = NotFound(str(error) or None)
    if isinstance(error, django_errors.PermissionDenied):
        error = PermissionDenied(str(error) or None)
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
    elif isinstance(error, UnsupportedMediaType):
        accepted = " or ".join(parser.media_type for parser in context["request"].parsers)
        response.data = {"code": error.default_code, "detail": f"{error.detail} Send `Content-Type` {accepted}."}
    else:
        response.data = {"code": error.get_codes(), "detail": str(error.detail)}
    return response
