from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRedirect


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a sign-in unless it says otherwise. The API authenticates by itself."""

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> HttpResponse:  # type: ignore[override]
        if "HX-Request" not in request.headers:
            return redirect_to_login(request.get_full_path())
        # An ordinary redirect would put the sign-in form inside the page that was refreshing itself.
        page = urlsplit(request.headers.get("HX-Current-URL", "")).path or request.path
        return HttpResponseClientRedirect(redirect_to_login(page)["Location"])
