"""Comparing a tool call's arguments with what a scenario wrote, where every scalar is kept as text."""

from contextlib import suppress
from typing import Any

from harnesses_app.lib.text import parse_json


def is_subset(written: Any, given: Any) -> bool:
    """A mapping may have more keys than were written. A list must have the same items, in order."""
    if isinstance(written, dict):
        return isinstance(given, dict) and all(
            key in given and is_subset(value, given[key]) for key, value in written.items()
        )
    if isinstance(written, list):
        return isinstance(given, list) and len(given) == len(written) and all(map(is_subset, written, given))
    if isinstance(written, str) and isinstance(given, int | float):
        with suppress(ValueError):
            written = parse_json(written.lower())
    return bool(written == given) and isinstance(written, bool) == isinstance(given, bool)
