from typing import Any
from urllib.parse import quote, unquote

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from koordweb.accounts.credentials import redeem_link
from koordweb.language import gettext as _
from koordweb.web import drafts
from koordweb.web.views.oidc import owes_check

_NEXT_COOKIE = "koordweb_next"
"""The page that asked for a sign-in. A link from `koordweb login-link` cannot carry it."""
_NEXT_SECONDS = 3600


class SignIn(LoginView):
    template_name = "sign_in.html"

    def render_to_response(self, context: dict[str, Any], **options: Any) -> HttpResponse:
        # Beside a provider the password comes last, and focus would scroll the messages out of sight.
        context["form"].fields["username"].widget.attrs["autofocus"] = not settings.OIDC_PROVIDER
        shown = {"provider": settings.OIDC_PROVIDER, "checking": owes_check(self.request)}
        response = super().render_to_response(context | shown, **options)
        if context["next"]:
            where: dict[str, Any] = {"path": reverse("sign-in"), "secure": settings.SESSION_COOKIE_SECURE}
            response.set_cookie(
                _NEXT_COOKIE, quote(context["next"]), _NEXT_SECONDS, httponly=True, samesite="Lax", **where
            )
        if shown["checking"]:
            # After a form, the content security policy would stop a redirect that leads to another site.
            response["Refresh"] = f"0; url={reverse('oidc-start', query={'next': context['next']})}"
        return response


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """The one GET that writes: a link has to work when it is opened."""
    if user := redeem_link(secret):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(request, _("That link has been used, or has expired. Run `koordweb login-link` for a new one."))
        return redirect("sign-in")
    asked_for = drafts.local_page(unquote(request.COOKIES.get(_NEXT_COOKIE, "")))
    response = redirect(drafts.waiting_page(request) or asked_for or "home")
    response.delete_cookie(_NEXT_COOKIE, reverse("sign-in"))
    return response


def locked_out(request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {
        "form": AuthenticationForm(initial={"username": request.POST.get("username")}),
        "next": request.POST.get("next", ""),
        "provider": settings.OIDC_PROVIDER,
        "locked_minutes": seconds // 60,
    }
    locked = render(request, "sign_in.html", context, status=429)
    locked["Retry-After"] = seconds
    return locked
