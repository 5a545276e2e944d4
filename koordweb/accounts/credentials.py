"""API tokens and one-time sign-in links. Both are long random secrets, so a plain hash protects them."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from koordweb.accounts.models import Role, SignInLink, Token

LINK_LIFE = timedelta(hours=24)
_ADMINISTRATOR = "admin"


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(name: str, role: Role) -> str:
    secret = f"kw_{secrets.token_urlsafe(32)}"
    token = Token(name=name.strip(), role=role, digest=_digest(secret))
    token.full_clean()
    token.save()
    return secret


def find_token(secret: str) -> Token | None:
    return Token.objects.filter(digest=_digest(secret)).first()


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
