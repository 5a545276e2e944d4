"""Errors that arise outside the API's views are answered in the API's JSON too."""

from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from koordweb.api.errors import outside_error, upload_error, why_bad
from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES

Handler = Callable[[HttpRequest], HttpResponse]


def takes_dumps(path: str) -> bool:
    return path in ("/api/v1/clusters/", "/dumps/")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """As `handler400`, it names the cause on pages too."""
    error = {"code": "bad_request", "detail": why_bad(exception)}
    if isinstance(exception, DisallowedHost) and not request.path_info.startswith("/api/"):
        return HttpResponse(error["detail"], "text/plain; charset=utf-8", status=400)
    return refusal(request, error, 400)


def refusal(request: HttpRequest, error: dict[str, str], status: int) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse(error, status=status)
    # Without the request, whose query string may be what cannot be read.
    return HttpResponse(render_to_string("refused.html", error), status=status)


def json_errors(get_response: Handler) -> Handler:
    """It also refuses a large body before anything reads it: Django's own limit leaves out uploaded files."""

    def middleware(request: HttpRequest) -> HttpResponse:
        of_api, length = request.path_info.startswith("/api/"), str(request.META.get("CONTENT_LENGTH", ""))
        is_upload = request.method == "POST" and takes_dumps(request.path_info)
        largest = LARGEST_FILE_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if length.isdecimal() and int(length) > largest:
            return refusal(request, (upload_error if is_upload else outside_error)(413), 413)
        response = get_response(request)
        if of_api and response.status_code >= 400 and "json" not in response.get("Content-Type", ""):
            error = getattr(response, "data", None) or outside_error(response.status_code)
            response.content, response["Content-Type"] = JsonResponse(error).content, "application/json"
            response["Content-Length"] = len(response.content)
        return response

    return middleware
