"""The rows of a table in JSON: an array of objects, or JSON Lines with one object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evals_app.grading.scalars import Plain, typed
from evals_app.packs.limits import MAX_YAML_DEPTH
from evals_app.packs.tables.rows import BadTable, JsonCell, Row
from harnesses_app.lib.text import (
    is_deeper_than,
    map_strings,
    refuse_constant,
    refuse_repeated_keys,
    well_formed,
)

_SPACE = re.compile(r"\s*")
_FORMS = "Write one whole object on each line, or make the whole file one array of objects."
_ARRAY_ADVICE = 'Write the array as [{"name": "value"}, {"name": "value"}].'


def json_rows(text: str) -> Iterator[Row]:
    if text.lstrip().startswith("["):
        return _array_rows(text)
    return _line_rows(text)


def _line_rows(text: str) -> Iterator[Row]:
    # Not splitlines, which also breaks at characters that a JSON string may hold.
    for line, written in enumerate(text.split("\n"), 1):
        written = written.strip().lstrip("\ufeff")
        if not written:
            continue
        if not written.startswith("{"):
            raise BadTable(line, f"this line is not a JSON object. {_FORMS}")
        try:
            value, end = _object_at(written, 0)
            if end < len(written):
                raise ValueError("more text follows the object")
        except ValueError as error:
            raise BadTable(line, f"this line is not JSON: {_reason(error)}. {_FORMS}") from None
        yield _row(line, value)


def _array_rows(text: str) -> Iterator[Row]:
    """Read an array one item at a time, so that each row knows its line and the row limit acts early."""
    position = _after_space(text, text.index("[") + 1)
    line = _line_at(text, position)
    has_item = not text.startswith("]", position)
    while has_item:
        if text.startswith("]", position):
            raise BadTable(line, 'a "," follows the last item of the array. Remove it.')
        if not text.startswith("{", position):
            raise BadTable(line, f"the array needs a JSON object here. {_ARRAY_ADVICE}")
        try:
            value, end = _object_at(text, position)
        except ValueError as error:
            message = f"this item is not JSON: {_reason(error)}. {_ARRAY_ADVICE}"
            raise BadTable(getattr(error, "lineno", line), message) from None
        yield _row(line, value)
        end = _after_space(text, end)
        has_item = text.startswith(",", end)
        if has_item:
            end = _after_space(text, end + 1)
        line += text.count("\n", position, end)
        position = end
    if not text.startswith("]", position):
        raise BadTable(line, 'the array lacks a "," or its closing "]" before this point. Add it.')
    rest = _after_space(text, position + 1)
    if rest < len(text):
        raise BadTable(_line_at(text, rest), "more text follows the array. Put all the rows in one array.")


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _object_at(text: str, position: int) -> tuple[dict[str, Any], int]:
    """Parse the object that starts at `position`, and return it with its end. Raises ValueError."""
    try:
        value, end = _DECODER.raw_decode(text, position)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if is_deeper_than(value, MAX_YAML_DEPTH + 1):
        raise ValueError("it is nested too deeply")
    return map_strings(value, well_formed), end


def _reason(error: ValueError) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else str(error)


def _row(line: int, value: dict[str, Any]) -> Row:
    return Row(line, {key: item if key == "assertions" else _as_cell(item) for key, item in value.items()})


def _as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    text = json.dumps(typed(value), ensure_ascii=False)
    if not isinstance(value, list | dict):
        return text
    cell = JsonCell(text)
    cell.value = value
    return cell


_DECODER = json.JSONDecoder(
    parse_int=Plain, parse_float=Plain, parse_constant=refuse_constant, object_pairs_hook=refuse_repeated_keys
)
