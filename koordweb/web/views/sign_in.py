from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from koordweb.accounts.credentials import redeem_link


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """The one GET that writes: a link has to work when it is opened."""
    if user := redeem_link(secret):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used, or has expired. Run `koordweb login-link` for a new one.")
        return redirect("sign-in")
    return redirect("home")


def locked_out(request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {
        "form": AuthenticationForm(initial={"username": request.POST.get("username")}),
        "next": request.POST.get("next", ""),
        "locked_minutes": seconds // 60,
    }
    locked = render(request, "sign_in.html", context, status=429)
    locked["Retry-After"] = seconds
    return locked


def provider_name(request: HttpRequest) -> dict[str, str]:
    """A context processor, for the sign-in page's button."""
    return {"provider_name": settings.OIDC_PROVIDER.name} if settings.OIDC_PROVIDER else {}
