"""Ending what a user was given, when their account changes."""

from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from koordweb.accounts.models import SignInLink, Token
from koordweb.accounts.throttling import lift_locks


def end_sessions(user: User, but: str | None = None) -> None:
    for session in Session.objects.filter(expire_date__gt=timezone.now()).exclude(pk=but):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


def before_saving(instance: User, **_: Any) -> None:
    """Switching a user on revokes as switching off does, so nothing revives however they came to be off."""
    stored = User.objects.filter(pk=instance.pk).first()
    if stored and stored.is_active != instance.is_active:
        end_sessions(instance)
        Token.objects.filter(owner=instance).delete()
        SignInLink.objects.filter(user=instance).delete()
    if not stored or stored.password != instance.password:
        lift_locks(instance.username)


def is_remembered(user: User) -> bool:
    """Whether the row must outlive the account: for the changes that they made, or to keep the provider's user out."""
    return hasattr(user, "identity") or user.logentry_set.exists()


def delete_user(user: User) -> None:
    if not is_remembered(user):
        end_sessions(user)
        user.delete()
        return
    if not hasattr(user, "identity") and " " not in user.username:
        # No form takes such a name, so it clashes with none, and the old one is free again.
        user.username = f"{user.username[:120]} (deleted {user.pk})"
    user.is_active = user.is_superuser = False
    user.set_unusable_password()
    user.save()
    user.grants.all().delete()
    user.tokens.all().delete()
