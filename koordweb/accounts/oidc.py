"""The provider's users: signing them in, and asking the provider about them again."""

import base64
import logging
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from koordweb.accounts.exchange import Exchange, ProviderDown, SignInFailed, Tokens
from koordweb.accounts.models import Identity
from koordweb.accounts.provider import Provider
from koordweb.accounts.revocation import end_sessions
from koordweb.language import gettext as _

logger = logging.getLogger(__name__)
CHECK_EVERY = timedelta(minutes=15)
_RETRY_AFTER = timedelta(minutes=1)
_NOT_ABOUT_THE_USER = ("", "invalid_client", "unauthorized_client", "unsupported_grant_type", "invalid_scope")
"""Any other error is a refusal: the standard's is `invalid_grant`, but providers have their own."""
_LONGEST_NAME = 120


class ProviderBackend(BaseBackend):
    def get_user(self, user_id: Any) -> User | None:
        """Nobody while a check is owed. The session is kept, and the sign-in page has the browser make the check."""
        identity = Identity.objects.select_related("user").filter(user=user_id, user__is_active=True).first()
        return identity.user if identity and recheck(identity) else None


def sign_in(exchange: Exchange, tokens: Tokens, nonce: str, session_key: str | None) -> User:
    """Raises `SignInFailed`. Lost groups are recorded even so, which is what stops that user's tokens."""
    provider, claims = exchange.provider, exchange.claims(tokens, nonce=nonce)
    key, facts = {"issuer": provider.issuer, "subject": claims["sub"]}, _facts(provider, claims)
    has_role = bool(provider.roles_of(facts["groups"]))
    facts |= {"refresh_token": _seal(tokens.refresh_token), "check_due_at": timezone.now() + CHECK_EVERY}
    with transaction.atomic():
        if identity := Identity.objects.filter(**key).first():
            if not identity.roles:
                # Being let in again does not bring back the sessions from before.
                end_sessions(identity.user, but=session_key)
            _store(identity, **facts)
        elif has_role:
            identity = Identity.objects.create(user=User.objects.create_user(_free_name(claims)), **key, **facts)
    if not identity or not has_role:
        none = _("The provider sent no {groups_claim!r} for you").format(groups_claim=provider.groups_claim)
        cause = _("None of your groups has a role here") if facts["groups"] else none
        raise SignInFailed(
            _("{cause}. Ask an administrator to check your groups against KOORDWEB_OIDC_ROLES.").format(cause=cause)
        )
    if not identity.user.is_active:
        raise SignInFailed(_("Your account is switched off in koordweb. Ask an administrator."))
    return identity.user


def recheck(identity: Identity) -> bool:
    """Asks the provider if that is due, and updates the identity. Says whether its sessions may go on."""
    provider, now = settings.OIDC_PROVIDER, timezone.now()
    if provider and identity.roles and identity.check_due_at <= now:
        unchanged = Identity.objects.filter(pk=identity.pk, check_due_at=identity.check_due_at)
        refresh_token = _unseal(identity.refresh_token)
        # A refresh token may work only once, so of the requests that come together only one asks.
        if refresh_token and not unchanged.update(check_due_at=now + _RETRY_AFTER):
            identity.refresh_from_db()
        else:
            _ask(provider, identity, refresh_token)
    return bool(identity.roles) and identity.check_due_at > now


def recheck_unattended(user: User | None) -> None:
    """For work that is done in a user's name, with no browser to send to the provider."""
    if user and user.is_active and hasattr(user, "identity") and user.identity.refresh_token:
        recheck(user.identity)


def _ask(provider: Provider, identity: Identity, refresh_token: str) -> None:
    now = timezone.now()
    try:
        # Even without a refresh token, this shows whether there is a provider to send a browser to.
        exchange = Exchange(provider)
        if refresh_token:
            tokens = exchange.tokens(grant_type="refresh_token", refresh_token=refresh_token)
            _store(identity, refresh_token=_seal(tokens.refresh_token or refresh_token))
            claims = exchange.claims(tokens, subject=identity.subject)
            facts = _facts(provider, claims) if tokens.id_token or provider.groups_claim in claims else {}
            _store(identity, **facts, check_due_at=now + CHECK_EVERY)
    except SignInFailed as failure:
        logger.warning("The provider did not confirm %s. %s", identity.user, failure)
        if isinstance(failure, ProviderDown):
            _store(identity, check_due_at=now + _RETRY_AFTER)
        else:
            groups = identity.groups if failure.code in _NOT_ABOUT_THE_USER else []
            _store(identity, groups=groups, refresh_token="", check_due_at=now)


def _store(identity: Identity, **values: Any) -> None:
    vars(identity).update(values)
    identity.save(update_fields=list(values))


def _facts(provider: Provider, claims: dict[str, Any]) -> dict[str, Any]:
    named = claims.get(provider.groups_claim)
    groups = [g for g in (named if isinstance(named, list) else [named]) if isinstance(g, str) and g.isprintable()]
    return {"groups": groups, "confirmed_at": timezone.now()}


def _free_name(claims: dict[str, Any]) -> str:
    """A local name cannot hold a colon, so nobody passes for a local user in the audit log."""
    offered = (claims.get(claim) for claim in ("preferred_username", "email", "sub"))
    shown = next(name for name in offered if isinstance(name, str) and name and name.isprintable())
    name = f"sso:{User.normalize_username(shown)[:_LONGEST_NAME]}"
    return f"{name}-{secrets.token_hex(3)}" if User.objects.filter(username=name).exists() else name


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("koordweb", "refresh tokens", algorithm="sha256").digest()))


def _seal(token: str | None) -> str:
    return _cipher().encrypt(token.encode()).decode() if token else ""


def _unseal(sealed: str) -> str:
    """Empty if there is none, or if the secret key has changed."""
    with suppress(InvalidToken):
        return _cipher().decrypt(sealed).decode()
    return ""
