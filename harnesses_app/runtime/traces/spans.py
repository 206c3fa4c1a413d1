"""A span as plain data, whether it came from the SDK or from a file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.text import Json, parse_reply_json, well_formed

# In one turn of an agent, or in one imported trace.
MAX_SPANS = 10_000


@dataclass(frozen=True, slots=True)
class Span:
    id: str
    parent_id: str | None
    name: str
    # The instrumentation that made it.
    scope: str
    start_ns: int
    end_ns: int
    attributes: Json
    events: tuple[tuple[str, Json], ...] = ()
    # None unless the span failed.
    error: str | None = None
    dropped_attributes: int = 0
    dropped_events: int = 0
    # The length at which the SDK cut its attributes' texts.
    max_length: int | None = None


def first_of(fields: Mapping[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def decoded(value: Any) -> Any:
    """Attributes hold structures as JSON text. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return parse_reply_json(value)
    except ValueError:
        return value


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return well_formed(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    )


def numbered(fields: Mapping[str, Any], prefix: str) -> list[Json]:
    """The list that was flattened into keys such as `PREFIX.0.role`, with what follows the number as keys."""
    items: dict[int, Json] = {}
    for key, value in fields.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and len(number) < 10:
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]
