"""Encrypting every stored secret again under the current key, after which earlier keys can be dropped."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from harnesses_app.core.encryption import is_under_current_key, seal, unseal
from harnesses_app.lib.errors import UserError
from harnesses_app.models import StoredValue

BATCH = 200


@dataclass
class RotationCounts:
    current: int = 0
    earlier: int = 0
    # Where the values are that none of the keys opens.
    unreadable: list[str] = field(default_factory=list)


def sealed_columns() -> Iterator[tuple[QuerySet[Any], str]]:
    """A column is found by its name, so a new one needs no entry here."""
    yield StoredValue.objects.filter(is_secret=True), "value"
    for model in apps.get_models():
        for column in model._meta.fields:
            if column.name.startswith("sealed_"):
                yield model._base_manager.all(), column.name


def reencrypt(*, dry_run: bool = False) -> RotationCounts:
    """Each value is a commit of its own, so this can be stopped, repeated, and run beside a live server."""
    tally = RotationCounts()
    for rows, column in sealed_columns():
        for pk, sealed in _values(rows, column):
            if is_under_current_key(sealed):
                tally.current += 1
                continue
            try:
                text = unseal(sealed)
            except UserError:
                tally.unreadable.append(f"{rows.model._meta.verbose_name} {pk} ({column})")
                continue
            tally.earlier += 1
            if not dry_run:
                # A value that someone has replaced meanwhile stays theirs.
                rows.filter(pk=pk, **{column: sealed}).update(**{column: seal(text)})
    return tally


def _values(rows: QuerySet[Any], column: str) -> Iterator[tuple[Any, str]]:
    """In batches, because SQLite cannot write while this connection has a read open that others have overtaken."""
    values = rows.exclude(**{column: ""}).order_by("pk").values_list("pk", column)
    batch = list(values[:BATCH])
    while batch:
        yield from batch
        batch = list(values.filter(pk__gt=batch[-1][0])[:BATCH])
