import logging
from functools import cache

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse
from prometheus_client import generate_latest
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from koordweb.accounts.access import access_of
from koordweb.api.authentication import BearerAuthentication
from koordweb.api.throttling import CallerThrottle
from koordweb.monitoring.metrics import registry_for

logger = logging.getLogger(__name__)

_NO_DATABASE = "The database cannot be used."
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


def healthz(request: HttpRequest) -> HttpResponse:
    """It asks nothing of the database, whose absence a restart would not cure."""
    return _plain("ok")


def readyz(request: HttpRequest) -> HttpResponse:
    """An unreachable cluster leaves the server ready, since its pages are what says so."""
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error as error:
        return _without_database(error)
    return _plain("ok") if _migrations() <= applied.keys() else _plain("The database needs `koordweb setup`.", 503)


def metrics(request: HttpRequest) -> HttpResponse:
    asked, throttle = Request(request, authenticators=[BearerAuthentication()]), CallerThrottle()
    try:
        if asked.auth is None:
            raise AuthenticationFailed("Send `Authorization: Bearer TOKEN`, with a token from `koordweb token create`.")
        if not throttle.allow_request(asked, metrics):
            return _plain("Too many requests.", 429, {"Retry-After": str(throttle.wait())})
        own_address = f"{request.scheme}://{request.headers.get('Host', 'localhost')}"
        origin = settings.PUBLIC_URL.removesuffix(settings.URL_PREFIX) or own_address
        return HttpResponse(generate_latest(registry_for(access_of(asked.user), origin)), _EXPOSITION)
    except AuthenticationFailed as refusal:
        return _plain(str(refusal.detail), 401, {"WWW-Authenticate": "Bearer"})
    except Error as error:
        return _without_database(error)


@cache
def _migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).disk_migrations)


def _without_database(error: Error) -> HttpResponse:
    logger.warning("%s %s", _NO_DATABASE, error)
    return _plain(_NO_DATABASE, 503)


def _plain(text: str, status: int = 200, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status, headers=headers)
