"""The two ends of a sign-in through the OpenID Connect provider."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import BACKEND_SESSION_KEY, SESSION_KEY, login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from mozilla_django_oidc.views import OIDCAuthenticationRequestView

from koordweb.accounts.exchange import Exchange, SignInFailed, error_code
from koordweb.accounts.models import Identity
from koordweb.accounts.oidc import sign_in
from koordweb.accounts.provider import Provider
from koordweb.language import gettext as _

logger = logging.getLogger(__name__)
SESSION_LIFE = timedelta(hours=12)
_BACKEND = "koordweb.accounts.oidc.ProviderBackend"
_OFFLINE = "offline_access"
"""The scope for a refresh token that outlasts the user's session at the provider."""
_OFFLINE_REFUSED = "oidc_offline_refused"
_REFUSALS = ("login_required", "interaction_required", "consent_required", "access_denied")


def owes_check(request: HttpRequest) -> bool:
    """Whether the session is one that goes on once the browser has been to the provider."""
    is_providers = settings.OIDC_PROVIDER and request.session.get(BACKEND_SESSION_KEY) == _BACKEND
    return bool(is_providers) and not request.user.is_authenticated


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    try:
        endpoints = Exchange(provider).endpoints
    except SignInFailed as failure:
        return _failed(request, failure)
    scopes = provider.scopes.split()
    if _OFFLINE in endpoints.scopes_supported and _OFFLINE not in scopes and _OFFLINE_REFUSED not in request.session:
        scopes.append(_OFFLINE)
    discovered = {
        "OIDC_OP_AUTHORIZATION_ENDPOINT": endpoints.authorization_endpoint,
        "OIDC_RP_CLIENT_ID": provider.client_id,
        "OIDC_RP_SCOPES": " ".join(scopes),
        "OIDC_AUTHENTICATION_CALLBACK_URL": "oidc-callback",
        "OIDC_USE_PKCE": True,
        "OIDC_AUTH_REQUEST_EXTRA_PARAMS": {"prompt": "none"} if owes_check(request) else {},
    }

    class Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
        get_settings: Any = discovered.get

    response: HttpResponse = Start().get(request)
    return response


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    provider, session = _provider(), request.session
    page = session.get("oidc_login_next")
    asked = session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    if not asked:
        messages.error(request, _("That sign-in was not started in this browser, or is already over. Start again."))
        return redirect("sign-in")
    session.modified = True
    try:
        if "error" in request.GET or not request.GET.get("code"):
            code = error_code(request.GET.get("error", ""))
            raise SignInFailed(
                _("The provider did not sign you in ({code}). Try again, or ask its administrator.").format(code=code),
                code,
            )
        exchange = Exchange(provider)
        tokens = exchange.tokens(
            grant_type="authorization_code",
            code=request.GET["code"],
            code_verifier=asked["code_verifier"],
            redirect_uri=request.build_absolute_uri(reverse("oidc-callback")),
        )
        user = sign_in(exchange, tokens, asked["nonce"], session.session_key)
    except SignInFailed as failure:
        # A provider may offer the scope, and yet not allow it for this client or user.
        if failure.code in ("invalid_scope", "not_allowed") and _OFFLINE_REFUSED not in session:
            session[_OFFLINE_REFUSED] = True
            return redirect(reverse("oidc-start", query={"next": page} if page else None))
        return _failed(request, failure, page)
    # Signing in anew would change the CSRF token, and so spoil the forms in other tabs.
    if session.get(SESSION_KEY) != str(user.pk) or session.get(BACKEND_SESSION_KEY) != _BACKEND:
        login(request, user, _BACKEND)
        session.set_expiry(SESSION_LIFE)
    return HttpResponseRedirect(page or reverse("home"))


def _provider() -> Provider:
    if not settings.OIDC_PROVIDER:
        raise Http404("OpenID Connect is not configured.")
    return settings.OIDC_PROVIDER


def _failed(request: HttpRequest, failure: SignInFailed, page: str | None = None) -> HttpResponse:
    if owes_check(request):
        user_id = request.session.pop(SESSION_KEY)
        del request.session[BACKEND_SESSION_KEY]
        if failure.code in _REFUSALS:
            Identity.objects.filter(user=user_id).update(groups=[])
    logger.warning("A sign-in through the provider failed. %s", failure)
    messages.error(request, str(failure))
    return redirect(reverse("sign-in", query={"next": page} if page else None))
