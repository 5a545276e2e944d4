"""Control characters on pages. Escaping HTML leaves them, and one can reverse the rest of a sentence or a command."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from koordweb.kube.text import visible


def made_visible(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            # Browsers send a form's lines with CR LF, and those come back in its fields.
            response.content = visible(response.content.decode().replace("\r\n", "\n"))
        return response

    return middleware
