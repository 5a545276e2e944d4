"""Starting Django for a command, with a sentence instead of a traceback when that fails."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError

from koordweb.cli.errors import CommandError
from koordweb.cli.locks import folder_lock


def start_django(arguments: argparse.Namespace) -> None:
    """Choices go into the environment, where child processes find them too."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "koordweb.settings"
    if arguments.data_dir:
        os.environ["KOORDWEB_DATA_DIR"] = str(arguments.data_dir.absolute())
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise CommandError(error) from error
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
        raise CommandError(f"The data folder cannot be used ({cause}). Name another with --data-dir.") from error


@contextmanager
def database() -> Iterator[None]:
    """Brings the schema up to date first. Commands that start together take turns."""
    try:
        with folder_lock("migrate", wait_seconds=600):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        yield
    except (DatabaseError, InterfaceError) as error:
        cause = " ".join(str(error).split())
        raise CommandError(f"The database cannot be used: {cause}. Check DATABASE_URL, or the data folder.") from error
