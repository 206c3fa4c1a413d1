"""Comparing a tool call's arguments with what a scenario wrote, where every scalar is kept as text."""

from contextlib import suppress
from functools import partial
from typing import Any

from evals_app.grading.matching.characters import plain_text
from evals_app.grading.matching.values import value_of
from harnesses_app.lib.text import parse_json


def is_subset(written: Any, given: Any, *, forbids: bool = False) -> bool:
    """A mapping may have more keys than were written. A list must have the same items, in order.

    Texts are compared as `equals` compares them, with their case. Keys are names, and must be exact.
    """
    fits = partial(is_subset, forbids=forbids)
    if isinstance(written, dict):
        return isinstance(given, dict) and all(
            key in given and fits(value, given[key]) for key, value in written.items()
        )
    if isinstance(written, list):
        return isinstance(given, list) and len(given) == len(written) and all(map(fits, written, given))
    if isinstance(written, str) and isinstance(given, str):
        return value_of(written, case_sensitive=True, forbids=forbids).equals(given)
    if isinstance(written, str) and isinstance(given, int | float):
        with suppress(ValueError):
            written = parse_json(plain_text(written).lower())
    return bool(written == given) and isinstance(written, bool) == isinstance(given, bool)
