"""Locks on the data folder. SQLite's work on every platform, and end with the process that holds them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from koordweb.cli.errors import CommandError
from koordweb.environment import data_folder, private_file


@contextmanager
def folder_lock(name: str, wait_seconds: float) -> Iterator[None]:
    folder = data_folder()
    with closing(sqlite3.connect(private_file(folder / f"{name}.lock"), timeout=wait_seconds)) as lock:
        try:
            lock.execute("PRAGMA journal_mode=OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise CommandError(f"Another koordweb is using {folder}. Stop it, or name another --data-dir.") from error
        yield
