"""The answer to a request that failed because the database cannot serve."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from koordweb.jobs.outages import report
from koordweb.language import gettext as _

_RETRY_AFTER_SECONDS = 5


def server_error(request: HttpRequest) -> HttpResponse:
    """As `handler500`, it also sees what fails in middleware and in other error pages."""
    outage = report(sys.exception())
    if outage is None:
        return defaults.server_error(request)
    unsure = "" if request.method in ("GET", "HEAD") else _(" If this was a write, check whether it was made.")
    cause = _(outage.value)
    detail = _("{cause} Then try again.{unsure}").format(cause=cause, unsure=unsure)
    response: HttpResponse
    if request.path_info.startswith("/api/"):
        response = JsonResponse({"code": "database_unavailable", "detail": detail}, status=503)
    else:
        response = HttpResponse(detail, "text/plain; charset=utf-8", status=503)
    response["Retry-After"] = _RETRY_AFTER_SECONDS
    # The outage has its own line in the log. Django would add a traceback for every request.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
