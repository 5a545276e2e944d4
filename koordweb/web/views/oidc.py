"""The two ends of a sign-in through the OpenID Connect provider."""

import logging
import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from mozilla_django_oidc.utils import import_from_settings
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from koordweb.accounts.discovery import SignInFailed, library_settings
from koordweb.accounts.provider import Provider

logger = logging.getLogger(__name__)
SESSION_LIFE = timedelta(hours=12)
"""Groups are read only at sign-in, so this bounds how long someone who has lost them stays in."""


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
    def get_settings(self, name: str, *default: Any) -> Any:
        discovered = library_settings(_provider())
        return discovered[name] if name in discovered else import_from_settings(name, *default)


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = _Start.as_view()(request)
    except SignInFailed as failure:
        return _failed(request, failure)
    return response


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    _provider()
    try:
        _check_answer(request)
        response: HttpResponse = OIDCAuthenticationCallbackView.as_view()(request)
    except SignInFailed as failure:
        return _failed(request, failure)
    request.session.set_expiry(SESSION_LIFE)
    return response


def _check_answer(request: HttpRequest) -> None:
    """Left to the library, any link with `?error=` would sign its visitor out."""
    if request.GET.get("state") not in request.session.get("oidc_states", {}):
        raise SignInFailed("That sign-in was not started in this browser, or is already over. Start again.")
    error = request.GET.get("error", "")
    if error or not request.GET.get("code"):
        cause = error if re.fullmatch(r"\w{1,50}", error) else "no reason given"
        raise SignInFailed(f"The provider did not sign you in ({cause}). Try again, or ask its administrator.")


def _provider() -> Provider:
    if not settings.OIDC_PROVIDER:
        raise Http404("OpenID Connect is not configured.")
    return settings.OIDC_PROVIDER


def _failed(request: HttpRequest, failure: SignInFailed) -> HttpResponse:
    logger.warning("A sign-in through the provider failed. %s", failure)
    messages.error(request, str(failure))
    return redirect("sign-in")
