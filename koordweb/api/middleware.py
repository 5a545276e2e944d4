"""Errors that arise outside the API's views get the API's shape too."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse

from koordweb.api.errors import outside_error, upload_error
from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES

Handler = Callable[[HttpRequest], HttpResponse]


def takes_dumps(path: str) -> bool:
    return path in ("/api/v1/clusters/", "/dumps/")


def one_error_shape(get_response: Handler) -> Handler:
    """It also refuses a large body before anything reads it: Django's own limit leaves out uploaded files."""

    def middleware(request: HttpRequest) -> HttpResponse:
        of_api, length = request.path_info.startswith("/api/"), str(request.META.get("CONTENT_LENGTH", ""))
        is_upload = request.method == "POST" and takes_dumps(request.path_info)
        largest = LARGEST_FILE_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if length.isdecimal() and int(length) > largest:
            error = (upload_error if is_upload else outside_error)(413)
            if of_api:
                return JsonResponse(error, status=413)
            return HttpResponse(error["detail"], "text/plain; charset=utf-8", status=413)
        response = get_response(request)
        if of_api and response.status_code >= 400 and "json" not in response.get("Content-Type", ""):
            shaped = getattr(response, "data", None) or outside_error(response.status_code)
            response.content, response["Content-Type"] = JsonResponse(shaped).content, "application/json"
            response["Content-Length"] = len(response.content)
        return response

    return middleware
