"""Keeping a tool's result under its cap as JSON, where a quote or a line break takes two bytes."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from harnesses_app.lib.text import clip_middle, map_strings, well_formed

MAX_RESULT_BYTES = 64 * 1024
# For the content of a result, which leaves room for the facts beside it.
MAX_PAGE_BYTES = 50 * 1024
Item = TypeVar("Item")


def _as_json(value: Any) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False))


def json_size(value: Any) -> int:
    return len(_as_json(value).encode())


def first_that_fit(items: Iterable[Item]) -> list[Item]:
    """A page that ends early has no gap in it, and the model can ask for the next one."""
    page, room = [], MAX_PAGE_BYTES
    for item in items:
        if (room := room - json_size(item)) < 0:
            break
        page.append(item)
    return page


def start_that_fits(text: str) -> str:
    text = text[:MAX_PAGE_BYTES]
    while (size := json_size(text)) > MAX_PAGE_BYTES:
        text = text[: len(text) * MAX_PAGE_BYTES // size]
    return text


def result_text(value: Any) -> str:
    """Long strings are cut inside the JSON, so that it stays whole wherever that is enough."""
    if isinstance(value, str):
        return clip_middle(well_formed(value), MAX_RESULT_BYTES)
    text, limit = _as_json(value), MAX_RESULT_BYTES
    while len(text.encode()) > MAX_RESULT_BYTES and limit > 256:
        limit = limit * 7 // 8
        value_cut = _with_strings_cut(value, limit)
        is_flagged = isinstance(value, dict) and value.get("truncated") is False
        text = _as_json(value_cut | {"truncated": True} if is_flagged else value_cut)
        if len(text) > 16 * MAX_RESULT_BYTES:
            break
    return clip_middle(text, MAX_RESULT_BYTES)


def _with_strings_cut(value: Any, limit: int) -> Any:
    return map_strings(value, lambda text: clip_middle(well_formed(text), limit))
