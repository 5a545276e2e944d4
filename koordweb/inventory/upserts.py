"""Writing many rows at once. Building a model instance for each would take longer than the database does."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import connection, models

_COPY_FROM_ROWS = 100
_CONVERTED = (models.DateTimeField, models.JSONField)


def upsert(
    model: type[models.Model], unique: Sequence[str], others: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Each row has values for `unique` and then for `others`, which replace a stored row's. Call in a transaction."""
    if not rows:
        return
    by_name = {field.name: field for field in model._meta.concrete_fields}
    fields, quote = [by_name[name] for name in (*unique, *others)], connection.ops.quote_name
    if any(isinstance(field, _CONVERTED) for field in fields):
        rows = [[_for_database(field, value) for field, value in zip(fields, row, strict=True)] for row in rows]
    table, columns = model._meta.db_table, [quote(str(field.column)) for field in fields]
    listed, keys = ", ".join(columns), ", ".join(columns[: len(unique)])
    updates = ", ".join(f"{column} = EXCLUDED.{column}" for column in columns[len(unique) :])
    start, end = f"INSERT INTO {quote(table)} ({listed})", f"ON CONFLICT ({keys}) DO UPDATE SET {updates}"
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql" or len(rows) < _COPY_FROM_ROWS:
            cursor.executemany(f"{start} VALUES ({', '.join(['%s'] * len(columns))}) {end}", rows)
            return
        staged = quote(f"staged_{table}")
        shape = f"SELECT {listed} FROM {quote(table)} WITH NO DATA"
        cursor.execute(f"CREATE TEMPORARY TABLE IF NOT EXISTS {staged} ON COMMIT DELETE ROWS AS {shape}")
        with connection.wrap_database_errors, cursor.copy(f"COPY {staged} ({listed}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        cursor.execute(f"WITH taken AS (DELETE FROM {staged} RETURNING {listed}) {start} SELECT * FROM taken {end}")


def _for_database(field: "models.Field[Any, Any]", value: Any) -> Any:
    if isinstance(field, models.JSONField):
        return msgspec.json.encode(value).decode()
    return field.get_db_prep_save(value, connection) if isinstance(field, _CONVERTED) else value
