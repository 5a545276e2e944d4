"""Talking to the OpenID Connect provider. Nothing is asked before a sign-in, so koordweb starts while it is down."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote_plus

import jwt
import msgspec
import requests
from django.conf import settings
from django.core.cache import cache
from django.core.exceptions import SuspiciousOperation
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from koordweb.accounts.provider import Provider, is_protected
from koordweb.language import gettext as _

_KEEP_SECONDS = 30
_CLOCK_SKEW_SECONDS = 60


class SignInFailed(Exception):
    """Its text is fit to show and to log."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code
        """The provider's OAuth error, if it gave one."""


class ProviderDown(SignInFailed):
    """The provider has said nothing about the user."""


class Endpoints(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []
    scopes_supported: list[str] = []


class Tokens(msgspec.Struct):
    access_token: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    error: str = ""


def error_code(given: str) -> str:
    return given if re.fullmatch(r"\w{1,50}", given) else "no reason given"


class Exchange(OIDCAuthenticationBackend):  # type: ignore[misc]
    """One conversation. Making it, and each step, raises `SignInFailed`."""

    def __init__(self, provider: Provider) -> None:
        found = cache.get_or_set(f"provider:{provider.issuer}", lambda: _discover(provider), _KEEP_SECONDS)
        assert isinstance(found, Endpoints)
        self.provider, self.endpoints = provider, found
        # The library would take these from Django's settings.
        self.OIDC_OP_JWKS_ENDPOINT, self.OIDC_OP_USER_ENDPOINT = found.jwks_uri, found.userinfo_endpoint
        self.OIDC_RP_SIGN_ALGO, self.OIDC_RP_IDP_SIGN_KEY = provider.algorithm, None

    def tokens(self, **grant: str) -> Tokens:
        """By `client_secret_basic`, unless the provider lacks that, or does not allow it for this client."""
        client = {"client_id": self.provider.client_id, "client_secret": self.provider.client_secret}
        methods = self.endpoints.token_endpoint_auth_methods_supported
        takes_post = "client_secret_post" in methods
        if "client_secret_basic" in methods or not takes_post:
            try:
                return self._post(grant, (quote_plus(client["client_id"]), quote_plus(client["client_secret"])))
            except SignInFailed as failure:
                if not takes_post or failure.code != "invalid_client":
                    raise
        return self._post(grant | client)

    def _post(self, form: dict[str, str], basic: tuple[str, str] | None = None) -> Tokens:
        with _explained():
            response = requests.post(self.endpoints.token_endpoint, form, auth=basic, timeout=settings.OIDC_TIMEOUT)
            if response.status_code not in (400, 401, 403):
                response.raise_for_status()
            tokens = msgspec.json.decode(response.content, type=Tokens)
        if response.ok and not tokens.error:
            return tokens
        # The rest of the reply may repeat the code or the client's secret.
        code, advice = error_code(tokens.error), _("Try again, or check the client's id and secret.")
        kind = ProviderDown if tokens.error in ("", "server_error", "temporarily_unavailable") else SignInFailed
        raise kind(
            _("The provider answered koordweb with {status_code} ({code}). {advice}").format(
                status_code=response.status_code, code=code, advice=advice
            ),
            code,
        )

    def claims(self, tokens: Tokens, nonce: str | None = None, subject: str | None = None) -> dict[str, Any]:
        """A sign-in gives its `nonce`. A refresh, whose answer need have no ID token, gives the `subject`."""
        with _explained():
            if nonce is not None:
                claims: dict[str, Any] = self.verify_token(tokens.id_token, nonce=nonce)
            elif tokens.id_token:
                claims = self.get_payload_data(tokens.id_token, self.retrieve_matching_jwk(tokens.id_token))
            else:
                claims = {"sub": subject}
            more = {"sub": claims["sub"]}
            if self.provider.groups_claim not in claims and self.endpoints.userinfo_endpoint:
                more = self.get_userinfo(tokens.access_token, tokens.id_token, claims)
        if not isinstance(more, dict) or not more.get("sub") == claims["sub"] == (subject or claims["sub"]):
            raise SignInFailed(_("Part of the provider's answer is about someone else. Try again."))
        return more | claims

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> dict[str, Any]:
        """The library checks neither issuer nor audience, and so would take a token meant for another client."""
        claims = jwt.decode(
            token,
            key,
            algorithms=[self.provider.algorithm],
            audience=self.provider.client_id,
            issuer=self.provider.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
        if claims.get("azp", self.provider.client_id) != self.provider.client_id:
            raise jwt.InvalidAudienceError("it was issued to another client")
        if not 0 < len(claims["sub"]) <= 255 or not claims["sub"].isprintable():
            raise jwt.InvalidTokenError("its subject is not 1 to 255 printable characters")
        return claims


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, msgspec.DecodeError) as error:
        cause = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        if cause == 401:
            raise SignInFailed(_("The provider refused to give your user info. Try again."), "invalid_token") from None
        raise ProviderDown(_("The provider gave no usable answer ({cause}). Try again.").format(cause=cause)) from None
    except (jwt.PyJWTError, SuspiciousOperation, KeyError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise SignInFailed(
            _("The provider's ID token was refused: {cause}. Check the KOORDWEB_OIDC settings, and the clocks.").format(
                cause=cause
            )
        ) from None


def _discover(provider: Provider) -> Endpoints:
    url = f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration"
    try:
        response = requests.get(url, timeout=settings.OIDC_TIMEOUT)
        response.raise_for_status()
        found = msgspec.json.decode(response.content, type=Endpoints)
    except (requests.RequestException, msgspec.DecodeError) as error:
        raise ProviderDown(
            _(
                "The provider's description could not be read from {url} ({name}). Try again, or check "
                "KOORDWEB_OIDC_ISSUER."
            ).format(url=url, name=type(error).__name__)
        ) from error
    if found.issuer != provider.issuer:
        raise SignInFailed(
            _("The provider calls itself {issuer!r}. Set KOORDWEB_OIDC_ISSUER to exactly that.").format(
                issuer=found.issuer
            )
        )
    used = (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint or url)
    if not all(map(is_protected, used)):
        raise SignInFailed(_("The provider names an endpoint without HTTPS. Correct its public address."))
    return found
