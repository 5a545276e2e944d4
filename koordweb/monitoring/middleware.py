"""The three paths that are asked of a pod directly: by its IP address, over plain HTTP, with or without the URL prefix.

They are answered ahead of the check of Host and the redirect to HTTPS. None of them trusts a cookie.
"""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.utils.cache import add_never_cache_headers

from koordweb.monitoring import views

Handler = Callable[[HttpRequest], HttpResponse]
_VIEWS: dict[str, Handler] = {"/healthz": views.healthz, "/readyz": views.readyz, "/metrics": views.metrics}


def probes_and_metrics(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        view = _VIEWS.get(request.path_info.removesuffix("/"))
        if view is None:
            return get_response(request)
        response = view(request) if request.method in ("GET", "HEAD") else HttpResponseNotAllowed(["GET", "HEAD"])
        add_never_cache_headers(response)
        response["Content-Length"] = len(response.content)
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return middleware
