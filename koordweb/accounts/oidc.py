"""Turning the provider's answer into a user."""

import secrets
from typing import Any

import jwt
import requests
from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.utils import import_from_settings

from koordweb.accounts.discovery import SignInFailed, library_settings
from koordweb.accounts.models import Identity
from koordweb.accounts.provider import Provider

_CLOCK_SKEW_SECONDS = 60
_LONGEST_NAME = 120


class ProviderBackend(ModelBackend):
    """Django builds a backend for every request, so the part that talks to the provider is a class apart."""

    def authenticate(self, request: HttpRequest | None, *args: Any, **credentials: Any) -> User | None:
        """Raises `SignInFailed`. Only the callback, having checked the state, has a nonce to pass."""
        if not settings.OIDC_PROVIDER or not credentials.get("nonce"):
            return None
        try:
            user: User | None = _Exchange(settings.OIDC_PROVIDER).authenticate(request, **credentials)
        except requests.HTTPError as error:
            # The library's message quotes the whole reply, which may repeat the code or the client's secret.
            status = error.response.status_code if error.response is not None else "an error"
            raise SignInFailed(
                f"The provider answered koordweb with {status}. Try again, or check the client's id and secret."
            ) from None
        except requests.RequestException as error:
            raise SignInFailed(f"The provider gave no usable answer ({type(error).__name__}). Try again.") from None
        except (jwt.PyJWTError, SuspiciousOperation, KeyError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise SignInFailed(
                f"The provider's ID token was refused: {cause}. Check the KOORDWEB_OIDC settings, and the clocks."
            ) from None
        return user


class _Exchange(OIDCAuthenticationBackend):  # type: ignore[misc]
    def __init__(self, provider: Provider) -> None:
        self.provider, self.discovered = provider, library_settings(provider)
        super().__init__()

    def get_settings(self, name: str, *default: Any) -> Any:
        return self.discovered[name] if name in self.discovered else import_from_settings(name, *default)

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

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User:
        claims, groups_claim = payload, self.provider.groups_claim
        if groups_claim not in claims and self.OIDC_OP_USER_ENDPOINT:
            more = self.get_userinfo(access_token, id_token, payload)
            if not isinstance(more, dict) or more.get("sub") != claims["sub"]:
                raise SignInFailed("The provider's user info is about someone else than its ID token. Try again.")
            claims = more | claims
        named = claims.get(groups_claim)
        groups = [g for g in (named if isinstance(named, list) else [named]) if isinstance(g, str) and g.isprintable()]
        user = _record(self.provider, claims, groups)
        if user is None or not self.provider.roles_of(groups):
            cause = (
                "None of your groups has a role here" if groups else f"The provider sent no {groups_claim!r} for you"
            )
            raise SignInFailed(f"{cause}. Ask an administrator to check your groups against KOORDWEB_OIDC_ROLES.")
        if not user.is_active:
            raise SignInFailed("Your account is switched off in koordweb. Ask an administrator.")
        return user


@transaction.atomic
def _record(provider: Provider, claims: dict[str, Any], groups: list[str]) -> User | None:
    """Lost groups are recorded even though the sign-in then fails, which is what stops that user's tokens."""
    key = {"issuer": provider.issuer, "subject": claims["sub"]}
    facts = {"groups": groups, "confirmed_at": timezone.now()}
    if Identity.objects.filter(**key).update(**facts):
        return Identity.objects.get(**key).user
    if not provider.roles_of(groups):
        return None
    return Identity.objects.create(user=User.objects.create_user(_free_name(claims)), **key, **facts).user


def _free_name(claims: dict[str, Any]) -> str:
    """A local name cannot hold a colon, so nobody passes for a local user in the audit log."""
    offered = (claims.get(claim) for claim in ("preferred_username", "email", "sub"))
    shown = next(name for name in offered if isinstance(name, str) and name and name.isprintable())
    name = f"sso:{User.normalize_username(shown)[:_LONGEST_NAME]}"
    return f"{name}-{secrets.token_hex(3)}" if User.objects.filter(username=name).exists() else name
