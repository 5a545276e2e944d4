"""What becomes of a request whose session has ended."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import LoginView, redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views import csrf
from django_htmx.http import HttpResponseClientRedirect

from koordweb.web import drafts
from koordweb.web.submissions import TOKEN_FIELD


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a sign-in unless it says otherwise. The API authenticates by itself."""

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> HttpResponse:  # type: ignore[override]
        if request.method == "POST":
            return _whole_page(request, drafts.keep(request))
        page = drafts.local_page(request.headers.get("HX-Current-URL", "")) or request.get_full_path()
        return _whole_page(request, redirect_to_login(page))


def restore_drafts(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        if drafts.PARAMETER in request.GET and request.user.is_authenticated:
            return drafts.restore(request, get_response)
        return get_response(request)

    return middleware


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """A sign-in changes the CSRF secret, so our own pages fail the check if they were opened in an earlier session."""
    ours = [f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS]
    if request.headers.get("Origin") in ours and TOKEN_FIELD in request.POST:
        if request.path != reverse("sign-in"):
            return _whole_page(request, drafts.keep(request))
        if request.user.is_authenticated and request.user.get_username() == request.POST.get("username"):
            return redirect(LoginView(request=request).get_success_url())
    return csrf.csrf_failure(request, reason)


def _whole_page(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """htmx would put the target of an ordinary redirect inside the page."""
    if "HX-Request" not in request.headers:
        return response
    whole = HttpResponseClientRedirect(response["Location"])
    whole.cookies = response.cookies
    return whole
