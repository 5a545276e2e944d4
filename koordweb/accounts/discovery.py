"""Finding the provider's endpoints. It happens at sign-in, so that koordweb starts while the provider is down."""

from typing import Any

import msgspec
import requests
from django.conf import settings
from django.core.cache import cache

from koordweb.accounts.provider import Provider, is_protected

_KEEP_SECONDS = 300


class SignInFailed(Exception):
    """Its text is fit to show and to log."""


class Endpoints(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


def library_settings(provider: Provider) -> dict[str, Any]:
    """What mozilla-django-oidc would otherwise read from Django's settings."""
    found = cache.get_or_set(f"provider:{provider.issuer}", lambda: _discover(provider), _KEEP_SECONDS)
    assert isinstance(found, Endpoints)
    return {
        "OIDC_OP_AUTHORIZATION_ENDPOINT": found.authorization_endpoint,
        "OIDC_OP_TOKEN_ENDPOINT": found.token_endpoint,
        "OIDC_OP_USER_ENDPOINT": found.userinfo_endpoint,
        "OIDC_OP_JWKS_ENDPOINT": found.jwks_uri,
        "OIDC_TOKEN_USE_BASIC_AUTH": "client_secret_post" not in found.token_endpoint_auth_methods_supported,
        "OIDC_RP_CLIENT_ID": provider.client_id,
        "OIDC_RP_CLIENT_SECRET": provider.client_secret,
        "OIDC_RP_SCOPES": provider.scopes,
        "OIDC_RP_SIGN_ALGO": provider.algorithm,
    }


def _discover(provider: Provider) -> Endpoints:
    url = f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration"
    try:
        response = requests.get(url, timeout=settings.OIDC_TIMEOUT)
        response.raise_for_status()
        found = msgspec.json.decode(response.content, type=Endpoints)
    except (requests.RequestException, msgspec.DecodeError) as error:
        raise SignInFailed(
            f"The provider's description could not be read from {url} ({type(error).__name__}). "
            "Try again, or check KOORDWEB_OIDC_ISSUER."
        ) from error
    if found.issuer != provider.issuer:
        raise SignInFailed(f"The provider calls itself {found.issuer!r}. Set KOORDWEB_OIDC_ISSUER to exactly that.")
    used = (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint or url)
    if not all(map(is_protected, used)):
        raise SignInFailed("The provider names an endpoint without HTTPS. Correct its public address.")
    return found
