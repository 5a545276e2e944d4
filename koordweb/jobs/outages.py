"""Telling a database or broker that cannot serve from a mistake in the code, and saying so without either."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

from django.conf import settings
from django.db import Error, InterfaceError, OperationalError, connection
from kombu.exceptions import OperationalError as BrokerError

from koordweb.language import gettext_noop

logger = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 30
_RECENT_SECONDS = 45
"""Longer than a worker's wait for SQLite's lock and its longest pause together."""


class Outage(Enum):
    DOWN = gettext_noop("koordweb cannot reach its database. Check that the database is running.")
    BUSY = gettext_noop("koordweb's database is locked. Look for another program that holds a transaction open in it.")
    FULL = gettext_noop(
        "koordweb cannot write to its database: the disk is full, read-only or failing. Free some space on it."
    )
    BROKER = gettext_noop("koordweb cannot reach Redis, so no job can start. Check that Redis is running.")


_SQLITE_CODES = {
    sqlite3.SQLITE_BUSY: Outage.BUSY,
    sqlite3.SQLITE_FULL: Outage.FULL,
    sqlite3.SQLITE_IOERR: Outage.FULL,
    sqlite3.SQLITE_READONLY: Outage.FULL,
    sqlite3.SQLITE_CANTOPEN: Outage.DOWN,
}
_POSTGRESQL_STATES = {
    Outage.DOWN: ("08", "57P", "53300", "25P03"),
    Outage.BUSY: ("40P01", "55P03"),
    Outage.FULL: ("53100", "58030", "25006"),
}
_logged_at: dict[Outage, float] = {}


def outage_behind(error: BaseException | None) -> Outage | None:
    if isinstance(error, BrokerError):
        return Outage.BROKER
    if not isinstance(error, Error):
        return None
    cause = error.__cause__
    if isinstance(cause, sqlite3.Error):
        return _SQLITE_CODES.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)
    if state := getattr(cause, "sqlstate", None):
        return next((outage for outage, states in _POSTGRESQL_STATES.items() if state.startswith(states)), None)
    return Outage.DOWN if isinstance(error, OperationalError | InterfaceError) else None


def report(error: BaseException | None) -> Outage | None:
    """Logs an outage now and then, and leaves word of it for pages. Does nothing about any other error."""
    if outage := outage_behind(error):
        if outage not in _logged_at or time.monotonic() - _logged_at[outage] > _LOG_EVERY_SECONDS:
            _logged_at[outage] = time.monotonic()
            logger.error("%s (%s)", outage.value, " ".join(str(error).split()))
        with suppress(OSError):
            _marker(outage).touch()
    return outage


def recent_outage() -> Outage | None:
    """The latest that any process with this data folder has run into."""
    times = {}
    for outage in Outage:
        with suppress(OSError):
            times[outage] = _marker(outage).stat().st_mtime
    latest = max(times, key=times.__getitem__, default=None)
    return latest if latest and time.time() - times[latest] < _RECENT_SECONDS else None


@contextmanager
def outages_reported() -> Iterator[None]:
    """For work that will be tried again anyway, with a new connection."""
    try:
        yield
    except (Error, BrokerError) as error:
        if not report(error):
            raise
        connection.close()


def _marker(outage: Outage) -> Path:
    """An empty file, which even a full disk usually has room for."""
    return settings.DATA_DIR / f"outage-{outage.name.lower()}"
