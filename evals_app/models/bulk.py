"""Writing many rows with one prepared statement.

`bulk_create` and `bulk_update` build a model instance and SQL for every row, which costs more than
all the rest of a trial. Values still pass through their fields here.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from harnesses_app.models.fields import AnyTextField, DocumentField

Rows = Iterable[Sequence[Any]]


def insert_rows(
    model: type[models.Model], names: Sequence[str], rows: Rows, *, replacing: Sequence[str] = ()
) -> None:
    """A row that matches a stored one on the unique fields `replacing` overwrites it."""
    columns = _columns(model, names)
    sql = f'INSERT INTO "{model._meta.db_table}" ({", ".join(columns)}) VALUES ({", ".join(["%s"] * len(columns))})'
    if replacing:
        keys = _columns(model, replacing)
        changes = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in keys)
        sql += f" ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
    _execute(sql, model, names, rows)


def update_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> None:
    """Each row holds the values for `names`, then its id."""
    changes = ", ".join(f"{column} = %s" for column in _columns(model, names))
    _execute(f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "id" = %s', model, names, rows)


def _columns(model: type[models.Model], names: Sequence[str]) -> list[str]:
    return [f'"{getattr(model._meta.get_field(name), "column", name)}"' for name in names]


def _execute(sql: str, model: type[models.Model], names: Sequence[str], rows: Rows) -> None:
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
    if prepared:
        with connection.cursor() as cursor:
            cursor.executemany(sql, prepared)
