"""`koordweb backup` and `restore`, for SQLite. Neither migrates, so a new release can back up before an upgrade."""

import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from koordweb.cli.django_setup import refuse_later_release, start_django
from koordweb.cli.errors import CommandError
from koordweb.cli.locks import folder_lock
from koordweb.environment import draft_in

_STANDARD_STREAM = "-"
_JOURNALS = ("-wal", "-shm")


def run_backup(file: str) -> None:
    database, target = _sqlite_file("pg_dump"), Path(file)
    streamed = file == _STANDARD_STREAM
    if streamed and sys.stdout.isatty():
        raise CommandError("A backup is binary. Redirect standard output, and leave -t out of `kubectl exec`.")
    if not streamed and target.exists():
        raise CommandError(f"{target} exists already. Name a new file.")
    with _draft(database.parent if streamed else target.parent, f"{database} was not copied to {target}") as draft:
        with closing(sqlite3.connect(database, timeout=20)) as source:
            if not _migrations(source):
                raise CommandError(f"{database.parent} holds no data. Name the server's folder with --data-dir.")
            # It reads one snapshot, and holds up no writer.
            source.execute("VACUUM INTO ?", [str(draft)])
        if streamed:
            with draft.open("rb") as copy:
                shutil.copyfileobj(copy, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            draft.replace(target)
            print(f"Copied {database} to {target}.")


def run_restore(file: str) -> None:
    database, streamed = _sqlite_file("pg_restore"), file == _STANDARD_STREAM
    name = "standard input" if streamed else file
    with folder_lock("serve", wait_seconds=1), _draft(database.parent, f"Nothing was restored from {name}") as draft:
        with sys.stdin.buffer if streamed else Path(file).open("rb") as backup, draft.open("wb") as copy:
            shutil.copyfileobj(backup, copy)
        with closing(sqlite3.connect(draft)) as restored:
            if not (applied := _migrations(restored)):
                raise sqlite3.DatabaseError("it is not a backup of koordweb")
            if not _is_whole(restored, draft):
                raise sqlite3.DatabaseError("it is damaged, or was cut short")
        refuse_later_release(applied, name)
        kept = _set_aside(database)
        draft.replace(database)
    print(f"Restored {database} from {name}." + (f" The database that it replaced is now {kept}." if kept else ""))


def _sqlite_file(instead: str) -> Path:
    # A damaged database must not stand in the way of its own restore.
    start_django(connect=False)
    database = settings.DATABASES["default"]
    if not str(database["ENGINE"]).endswith("sqlite3"):
        raise CommandError(f"DATABASE_URL names PostgreSQL. Use {instead}, as docs/deploying.md describes.")
    return Path(str(database["NAME"]))


@contextmanager
def _draft(folder: Path, failure: str) -> Iterator[Path]:
    try:
        with draft_in(folder) as draft:
            yield draft
    except (OSError, sqlite3.Error) as error:
        raise CommandError(f"{failure}: {getattr(error, 'strerror', None) or error}.") from error


def _migrations(database: sqlite3.Connection) -> list[tuple[str, str]]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    ours = {"django_migrations", "inventory_cluster"} <= tables
    return database.execute("SELECT app, name FROM django_migrations").fetchall() if ours else []


def _is_whole(database: sqlite3.Connection, file: Path) -> bool:
    verdict, pages, page_bytes = (
        database.execute(f"PRAGMA {question}").fetchone()[0] for question in ("quick_check", "page_count", "page_size")
    )
    # SQLite reads a short last page as if it ended in zeros.
    return bool(verdict == "ok" and file.stat().st_size == pages * page_bytes)


def _set_aside(database: Path) -> Path | None:
    """With its journals, which SQLite would otherwise replay into the restored file."""
    kept = database.with_name(f"{database.stem}-replaced-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}{database.suffix}")
    for ending in ("", *_JOURNALS):
        if (file := Path(f"{database}{ending}")).exists() and file.stat().st_size:
            file.replace(f"{kept}{ending}")
    return kept if kept.exists() else None
