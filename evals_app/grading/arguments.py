"""Comparing a tool call's arguments with what a scenario wrote, where every scalar is kept as text."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

from evals_app.grading.matching.characters import plain_text
from evals_app.grading.matching.values import value_of
from harnesses_app.lib.text import clip, counted, parse_json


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


def difference(written: Any, given: Any, *, forbids: bool = False, path: str = "$") -> str | None:
    """The first place where `is_subset` fails, in words, or None if it holds."""
    if is_subset(written, given, forbids=forbids):
        return None
    parts = []
    if isinstance(written, dict) and isinstance(given, dict):
        if missing := [key for key in written if key not in given]:
            return f"no {path}.{missing[0]}"
        parts = [(f"{path}.{key}", written[key], given[key]) for key in written]
    elif isinstance(written, list) and isinstance(given, list):
        if len(written) != len(given):
            return f"{counted(len(given), 'item')} at {path}"
        parts = [(f"{path}[{index}]", item, given[index]) for index, item in enumerate(written)]
    for inner_path, inner_written, inner_given in parts:
        if found := difference(inner_written, inner_given, forbids=forbids, path=inner_path):
            return found
    if isinstance(given, dict | list):
        return f"a {'mapping' if isinstance(given, dict) else 'list'} at {path}"
    return f"{clip(json.dumps(given, ensure_ascii=False), 100)} at {path}"
