"""The answer to a request for a host name that koordweb was not given."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.views import defaults


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not isinstance(exception, DisallowedHost):
        return defaults.bad_request(request, exception)
    advice = "Set KOORDWEB_URL to the address that you use, or add its name to KOORDWEB_ALLOWED_HOSTS, and restart."
    return HttpResponseBadRequest(f"koordweb does not answer to this host name. {advice}\n", "text/plain")
