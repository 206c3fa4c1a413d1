"""Pages of a list that is short enough to count."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel, Field


class Offset(BaseModel):
    offset: int = Field(0, ge=0, le=10**9)
    search: str = Field("", max_length=200)


@dataclass(frozen=True)
class Slice:
    rows: list[Any]
    total: int
    first: int
    last: int
    previous_offset: int | None
    next_offset: int | None


def page_at(rows: QuerySet[Any, Any] | list[Any], offset: int, size: int = 50) -> Slice:
    total = len(rows) if isinstance(rows, list) else rows.count()
    offset = offset if offset < total else 0
    end = min(offset + size, total)
    previous = max(offset - size, 0) if offset else None
    return Slice(
        list(rows[offset : offset + size]), total, offset + 1, end, previous, end if end < total else None
    )
