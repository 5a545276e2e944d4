"""Reading and writing many rows at once. The ORM would take longer over them than the database does.

With PostgreSQL, Django sends and receives bytes as hexadecimal text. These go in binary.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec
from django.db import connection, models
from django.db.backends.base.base import BaseDatabaseWrapper

_LONG_LOG_BYTES, _LONGEST_WAIT_SECONDS = 256 * 1024**2, 60
_within_moment = ContextVar("within_moment", default=False)


def fetch(rows: "models.QuerySet[Any, Any]") -> list[Any]:
    """For a `values_list` of text, integers and bytes. A boolean may come back as 0 or 1."""
    with _cursor() as cursor:
        cursor.execute(*rows.query.sql_with_params())
        return list(cursor.fetchall())


def upsert(
    model: type[models.Model], unique: Sequence[str], others: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Each row has values for `unique` and then for `others`, which replace a stored row's.

    Call in a transaction, with no two rows alike in `unique`.
    """
    if not rows:
        return
    by_name = {field.name: field for field in model._meta.concrete_fields}
    fields, quote = [by_name[name] for name in (*unique, *others)], connection.ops.quote_name
    values = [_for_database(field, column) for field, column in zip(fields, zip(*rows, strict=True), strict=True)]
    table, columns = model._meta.db_table, [quote(str(field.column)) for field in fields]
    listed, keys = ", ".join(columns), ", ".join(columns[: len(unique)])
    updates = ", ".join(f"{column} = EXCLUDED.{column}" for column in columns[len(unique) :])
    start, end = f"INSERT INTO {quote(table)} ({listed})", f"ON CONFLICT ({keys}) DO UPDATE SET {updates}"
    with _cursor() as cursor:
        if connection.vendor == "postgresql":
            arrays = ", ".join(f"%b::{_element_type(field)}[]" for field in fields)
            cursor.execute(f"{start} SELECT * FROM unnest({arrays}) {end}", values)
        else:
            cursor.executemany(
                f"{start} VALUES ({', '.join(['%s'] * len(columns))}) {end}", list(zip(*values, strict=True))
            )


@contextmanager
def one_moment() -> Iterator[None]:
    """Every read inside sees the database as the first did. Unlike `atomic` on SQLite, it keeps no writer waiting."""
    if connection.in_atomic_block or _within_moment.get():
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ" if connection.vendor == "postgresql" else "BEGIN DEFERRED"
        )
        _within_moment.set(True)
        try:
            yield
        finally:
            _within_moment.set(False)
            cursor.execute("ROLLBACK")


def wait_for_short_log() -> None:
    """Call before a long `one_moment`. SQLite cannot begin its log anew during one, so a chain of them needs gaps."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    log, gives_up_at = Path(f"{connection.settings_dict['NAME']}-wal"), time.monotonic() + _LONGEST_WAIT_SECONDS
    with suppress(OSError, sqlite3.OperationalError):
        while log.stat().st_size > _LONG_LOG_BYTES and time.monotonic() < gives_up_at:
            # Without a timeout, it keeps no writer waiting for a reader.
            with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0)) as other:
                is_blocked = other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            time.sleep(0.2 * is_blocked)


def vacuum_analyze(*filled: type[models.Model]) -> None:
    """PostgreSQL plans badly for tables that have just been filled, until autovacuum comes round to them."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        tables = ", ".join(connection.ops.quote_name(model._meta.db_table) for model in filled)
        with connection.cursor() as cursor:
            cursor.execute(f"VACUUM (ANALYZE, SKIP_LOCKED) {tables}")


def prefer_lz4(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """For each new connection. PostgreSQL's default compression takes most of the time of storing a ledger."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config(name, 'lz4', false) FROM pg_settings "
                "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
            )


@contextmanager
def _cursor() -> Iterator[Any]:
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            yield cursor
            return
        import psycopg

        with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as binary:
            binary.format = psycopg.pq.Format.BINARY
            yield binary


def _element_type(field: "models.Field[Any, Any]") -> str | None:
    """A cast to a type with a length would cut a longer value short without a word."""
    return "text" if isinstance(field, models.CharField) else field.db_type(connection)


def _for_database(field: "models.Field[Any, Any]", column: Sequence[Any]) -> list[Any]:
    if isinstance(field, models.JSONField):
        return [msgspec.json.encode(value).decode() for value in column]
    if isinstance(field, models.FloatField):
        # An array cannot mix whole numbers with floats.
        return [None if value is None else float(value) for value in column]
    if isinstance(field, models.DateTimeField):
        return [field.get_db_prep_save(value, connection) for value in column]
    return list(column)
