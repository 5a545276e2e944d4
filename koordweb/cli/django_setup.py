"""Starting Django for a command, with a sentence instead of a traceback when that fails."""

import difflib
import os
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from koordweb import __version__
from koordweb.cli.errors import CommandError, complain
from koordweb.cli.health import keep_heartbeat
from koordweb.cli.locks import folder_lock
from koordweb.cli.options import HEARTBEAT_FILE, OPTION_VARIABLES
from koordweb.environment import VARIABLES
from koordweb.logs import without_credentials

_PREFIX = "KOORDWEB_"
_ADVISORY_LOCK = int.from_bytes(b"koordweb")
_BROKER_SECONDS = 3


def start_django(connect: bool = True) -> None:
    # A shell starts a background job with SIGINT ignored, and a container's first process ignores SIGTERM.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    # Child processes find these too.
    os.environ.update(DJANGO_SETTINGS_MODULE="koordweb.settings", CELERY_SKIP_CHECKS="1")
    _point_out_misspellings()
    try:
        django.setup()
        tempfile.TemporaryFile(dir=settings.DATA_DIR).close()
    except ImproperlyConfigured as error:
        raise CommandError(error) from error
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
        advice = "Name another with --data-dir or KOORDWEB_DATA_DIR."
        raise CommandError(f"The data folder cannot be used ({cause}). {advice}") from error
    if connect:
        with _explaining_database_errors(), closing(connection):
            connection.ensure_connection()
    keep_heartbeat()


def require_broker() -> None:
    """At start-up an unreachable Redis is more likely a mistake than an outage, which workers sit out."""
    if not settings.REDIS_URL:
        return
    from kombu import Connection

    options = {"socket_timeout": _BROKER_SECONDS, "socket_connect_timeout": _BROKER_SECONDS}
    try:
        with Connection(settings.REDIS_URL, transport_options=options) as broker:
            broker.ensure_connection(interval_start=1, interval_step=0, timeout=_BROKER_SECONDS)
    # An option in the URL that the client does not know raises anything from TypeError to KeyError.
    except Exception as error:
        raise CommandError(f"Redis cannot be used: {_in_a_line(error)}. Check REDIS_URL.") from error


@contextmanager
def database() -> Iterator[None]:
    """Brings the schema up to date first. Commands that start together take turns."""
    with _explaining_database_errors(), _alone_on_postgresql():
        with folder_lock("migrate", wait_seconds=600):
            applied = MigrationRecorder(connection).applied_migrations()
            refuse_later_release(applied, "this database")
            if MigrationLoader(None).disk_migrations.keys() - applied.keys():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        yield


def refuse_later_release(applied: Iterable[tuple[str, str]], database: str) -> None:
    ours = {app.label for app in apps.get_app_configs() if app.name.startswith("koordweb.")}
    if any(app in ours for app, _ in set(applied) - MigrationLoader(None).disk_migrations.keys()):
        advice = "Run that release, or restore a backup from before the upgrade."
        raise CommandError(f"A later release than {__version__} has migrated {database}. {advice}")


@contextmanager
def _alone_on_postgresql() -> Iterator[None]:
    """Pods share a database but no folder. The lock ends with its connection."""
    if connection.vendor != "postgresql":
        yield
        return
    with closing(connection.copy()) as holder, holder.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        yield


@contextmanager
def _explaining_database_errors() -> Iterator[None]:
    try:
        yield
    except (DatabaseError, InterfaceError, ImproperlyConfigured) as error:
        advice = "Check DATABASE_URL, or the data folder."
        raise CommandError(f"The database cannot be used: {_in_a_line(error)}. {advice}") from error


def _in_a_line(error: Exception) -> str:
    return without_credentials(" ".join(str(error).split())).rstrip(".")


def _point_out_misspellings() -> None:
    """Only near misses: Kubernetes and other tools set variables with this prefix too."""
    known = {name.removeprefix(_PREFIX): name for name in (*VARIABLES, *OPTION_VARIABLES, HEARTBEAT_FILE)}
    for name in sorted(os.environ.keys() - known.values()):
        if name.startswith(_PREFIX) and not os.environ[name].startswith("tcp://"):
            for meant in difflib.get_close_matches(name.removeprefix(_PREFIX), known, n=1, cutoff=0.8):
                complain(f"{name} is ignored. Did you mean {known[meant]}?")
