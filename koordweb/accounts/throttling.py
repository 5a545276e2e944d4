"""Who is guessing passwords, for django-axes."""

import hashlib
import secrets
from collections.abc import Callable
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

_Handler = Callable[[HttpRequest], HttpResponse]
_COOKIE_PREFIX = "koordweb_browser_"
_COOKIE_LIFE = timedelta(days=400)
"""The longest that browsers allow."""


def remember_browsers(get_response: _Handler) -> _Handler:
    """Middleware that gives a signed-in browser a cookie for that user, which outlasts the session."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code < 400 and isinstance(request.user, User):
            name = _cookie(request.user.username)
            browser = request.get_signed_cookie(name, None)
            if not browser or request.session.modified:
                response.set_signed_cookie(
                    name,
                    browser or secrets.token_urlsafe(16),
                    max_age=_COOKIE_LIFE,
                    path=settings.SESSION_COOKIE_PATH,
                    secure=settings.SESSION_COOKIE_SECURE,
                    httponly=True,
                    samesite="Lax",
                )
        return response

    return middleware


def counted_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """What wrong passwords are counted under. A browser that has signed in by that name has a count of its own."""
    name = str((credentials or {}).get("username", ""))
    browser = request.get_signed_cookie(_cookie(name), None)
    return f"{name} {browser}" if browser else name


def former_user(request: HttpRequest) -> str:
    """A digest of the name of someone who has signed in with this browser, or nothing for a stranger's."""
    proved = (n for n in request.COOKIES if n.startswith(_COOKIE_PREFIX) and request.get_signed_cookie(n, None))
    return min(proved, default="").removeprefix(_COOKIE_PREFIX)


def lift_locks(name: str) -> None:
    AccessAttempt.objects.filter(Q(username=name) | Q(username__startswith=f"{name} ")).delete()


def _cookie(username: str) -> str:
    """Django signs a cookie's name with its value, so one user's cookie is of no use for another."""
    return f"{_COOKIE_PREFIX}{hashlib.sha256(username.encode(errors='replace')).hexdigest()[:32]}"


def client_address(request: HttpRequest) -> str | None:
    """Each trusted proxy appends the address that it saw. Whatever stands before those is the client's own claim."""
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    forwarded = hops[-settings.PROXIES] if 0 < settings.PROXIES <= len(hops) else ""
    return _canonical(forwarded.strip()) or _canonical(request.META.get("REMOTE_ADDR", ""))


def describe_client(username: str | None, address: str | None, *rest: object) -> str:
    """For the log. It leaves out the name, where people sometimes type their password."""
    return address or "an unknown address"


def _canonical(text: str) -> str | None:
    # Some load balancers add the port.
    host = text[1:].partition("]")[0] if text.startswith("[") else text.split(":")[0] if text.count(":") == 1 else text
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        # One subscriber has a whole /64 to pick addresses from.
        return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False).network_address)
    return str(address)
