"""Writing many rows with prepared statements.

`bulk_create` and `bulk_update` build a model instance and SQL for every row, which costs more than
all the rest of a trial. Values still pass through their fields here.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from harnesses_app.lib.batches import batches
from harnesses_app.models.fields import AnyTextField, DocumentField

Rows = Iterable[Sequence[Any]]
# What every build of SQLite allows.
_SQLITE_VALUES_PER_STATEMENT = 999


def insert_rows(
    model: type[models.Model], names: Sequence[str], rows: Rows, *, replacing: Sequence[str] = ()
) -> None:
    """A row that matches a stored one on the unique fields `replacing` overwrites it."""
    columns = _columns(model, names)
    start = f'INSERT INTO "{model._meta.db_table}" ({", ".join(columns)}) VALUES'
    one_row, end = f"({', '.join(['%s'] * len(columns))})", ""
    if replacing:
        keys = _columns(model, replacing)
        changes = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in keys)
        end = f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
    prepared = _prepared(model, names, rows)
    if connections[DEFAULT_DB_ALIAS].vendor == "sqlite":
        # Its driver gives up the GIL for each statement. On a busy server, a statement for each row of a large
        # run would hold the write lock for minutes.
        size = _SQLITE_VALUES_PER_STATEMENT // len(columns)
        in_full_batches = len(prepared) - len(prepared) % size
        joined = [list(chain(*batch)) for batch in batches(prepared[:in_full_batches], size)]
        _execute(f"{start} {', '.join([one_row] * size)} {end}", joined)
        prepared = prepared[in_full_batches:]
    _execute(f"{start} {one_row} {end}", prepared)


def update_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> None:
    """Each row holds the values for `names`, then its id."""
    changes = ", ".join(f"{column} = %s" for column in _columns(model, names))
    _execute(f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "id" = %s', _prepared(model, names, rows))


def _columns(model: type[models.Model], names: Sequence[str]) -> list[str]:
    return [f'"{getattr(model._meta.get_field(name), "column", name)}"' for name in names]


def _prepared(model: type[models.Model], names: Sequence[str], rows: Rows) -> list[list[Any]]:
    connection = connections[DEFAULT_DB_ALIAS]
    converted = [
        (index, field)
        for index, field in enumerate(map(model._meta.get_field, names))
        if isinstance(field, AnyTextField | DocumentField | models.DateTimeField)
    ]
    prepared = [list(row) for row in rows]
    for row in prepared:
        for index, field in converted:
            row[index] = field.get_db_prep_value(row[index], connection)
    return prepared


def _execute(sql: str, values: list[list[Any]]) -> None:
    if values:
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.executemany(sql, values)
