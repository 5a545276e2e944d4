"""The language of a request."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers
from django.views.i18n import set_language

from koordweb import language
from koordweb.web.submissions import only_reads


def in_language(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """In place of Django's LocaleMiddleware, by which a browser's language would change what programs read."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if for_programs := _is_for_programs(request):
            spoken = language.named(request.GET.get("lang", "")) or language.ENGLISH
        else:
            spoken = language.named(translation.get_language_from_request(request))
        with translation.override(spoken), language.speaking(spoken):
            response = get_response(request)
        response.headers.setdefault("Content-Language", spoken)
        if not for_programs:
            patch_vary_headers(response, ["Accept-Language", "Cookie"])
        return response

    return middleware


def _is_for_programs(request: HttpRequest) -> bool:
    if request.path_info.startswith("/api/") or request.GET.get("csv"):
        return True
    # Only a cluster's pages post for a CSV. An upload's body must stay unread until its view has it.
    return request.path_info.startswith("/clusters/") and bool(request.POST.get("csv"))


@only_reads
@login_not_required
def choose(request: HttpRequest) -> HttpResponse:
    """Keeps the choice in a cookie, and goes back to the page that it was made on."""
    return set_language(request)
