"""API tokens and one-time sign-in links. Both are long random secrets, so a plain hash protects them."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from koordweb.accounts.access import EVERY_CLUSTER, access_of
from koordweb.accounts.models import ONLY_VIEWERS, Role, SignInLink, Token
from koordweb.accounts.oidc import recheck_unattended
from koordweb.language import gettext as _

LINK_LIFE = timedelta(hours=24)
LONGEST_NAME = 100
_ADMINISTRATOR = "admin"


class TokenRefused(Exception):
    """Its text is fit to show."""


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    name: str,
    role: Role,
    cluster: str = EVERY_CLUSTER,
    days: int | None = None,
    owner: User | None = None,
    namespaces: Sequence[str] = (),
) -> str:
    """The secret, which cannot be recovered afterwards. Raises `TokenRefused`."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise TokenRefused(
            _("A token's name must be 1 to {longest_name} printable characters. Say what it is for.").format(
                longest_name=LONGEST_NAME
            )
        )
    if namespaces and role != Role.VIEWER:
        raise TokenRefused(_(ONLY_VIEWERS))
    if owner and not (access := access_of(owner)).allows(Role(role), cluster):
        where, own = cluster or _("every cluster"), access.limited_to(cluster)
        if role != Role.VIEWER or not own:
            raise TokenRefused(
                _("You do not have the role {role} in {where}. Choose a lower role, or another cluster.").format(
                    role=role, where=where
                )
            )
        if not own.issuperset(namespaces):
            raise TokenRefused(
                _("In {where}, your namespaces are {own}. Choose among those.").format(
                    where=where, own=", ".join(sorted(own))
                )
            )
        # Written down, so that the token does not grow if its owner is given more.
        namespaces = namespaces or sorted(own)
    secret = f"kw_{secrets.token_urlsafe(32)}"
    expires_at = None if days is None else timezone.now() + timedelta(days=days)
    Token.objects.create(
        name=name,
        role=role,
        cluster=cluster,
        namespaces=list(namespaces),
        owner=owner,
        expires_at=expires_at,
        digest=_digest(secret),
    )
    return secret


def find_token(secret: str) -> Token | None:
    """With its owner as the provider now sees them, if a check was due."""
    token = Token.objects.filter(digest=_digest(secret)).select_related("owner__identity").first()
    recheck_unattended(token.owner if token else None)
    return token


def revocable_tokens(user: User) -> QuerySet[Token]:
    """One's own, and those that reach no further than what one administers."""
    tokens, access = Token.objects.select_related("owner__identity").order_by("-pk"), access_of(user)
    if access.allows(Role.ADMIN):
        return tokens
    return tokens.filter(Q(owner=user) | Q(cluster__in=[c for c in access.roles if access.allows(Role.ADMIN, c)]))


def administrator() -> User:
    """The first active administrator. One is created, without a password, when there is none."""
    if found := User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first():
        return found
    taken = User.objects.filter(username=_ADMINISTRATOR).exists()
    return User.objects.create_superuser(f"{_ADMINISTRATOR}-{secrets.token_hex(3)}" if taken else _ADMINISTRATOR)


def create_link(user: User) -> str:
    secret, now = secrets.token_urlsafe(32), timezone.now()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    SignInLink.objects.create(user=user, digest=_digest(secret), expires_at=now + LINK_LIFE)
    return secret


def redeem_link(secret: str) -> User | None:
    links = SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now(), user__is_active=True)
    link = links.select_related("user").first()
    # Of two requests that race, only one deletes the row.
    return link.user if link and SignInLink.objects.filter(pk=link.pk).delete()[0] else None
