"""Changing values in the text of a YAML file. Comments, order, quoting and every other line stay as they are."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from evals_app.grading.scalars import Plain
from evals_app.packs.problems import Problems
from evals_app.packs.yaml_text.reader import Location, parse_yaml
from evals_app.packs.yaml_text.spans import Entry, Span, read_spans
from evals_app.packs.yaml_text.splices import Items, Splice, Splicer, comparable
from evals_app.packs.yaml_text.writing import Layout
from harnesses_app.lib.errors import UserError

# In place of a value, it removes the key or the item.
REMOVE = object()
_BOM = "\ufeff"


class UneditableYaml(UserError):
    """The text has to be changed by hand."""


def with_values(text: str, changes: Mapping[Location, object]) -> str:
    """The text, with the value at each location set or removed.

    Indexes count the items as the text has them, and one past the end adds an item. Missing mappings and lists
    are made. A `str` is quoted where it would be read as a number, and a `Plain` is not. Raises UneditableYaml.
    """
    mark = _BOM if text.startswith(_BOM) else ""
    original = text.removeprefix(mark)
    body = re.sub("\r\n?", "\n", original)
    data = read_mapping(body)
    wanted = _changed(data, changes)
    expected = comparable(wanted)
    if expected == comparable(data):
        return text
    for edited in _attempts(original, body, wanted):
        try:
            if comparable(read_mapping(edited)) == expected:
                return mark + edited
        except UneditableYaml:
            continue
    raise UneditableYaml("This change cannot be made without rewriting other lines. Make it in the YAML.")


def read_mapping(text: str) -> dict[str, Any]:
    """The data of a file that `with_values` can change. Raises UneditableYaml for any other."""
    problems = Problems()
    document = parse_yaml(text, Path(), problems)
    if document is None or problems.errors:
        error = problems.errors[0]
        raise UneditableYaml(f"Line {error.line}: {error.message}")
    if document.data is None:
        return {}
    if not isinstance(document.data, dict):
        raise UneditableYaml('The file must hold keys with values, such as "description: ...".')
    return document.data


def _attempts(original: str, body: str, wanted: dict[str, Any]) -> Iterator[str]:
    """Edited texts, the least changed first. The later ones are for blocks of text, which take in what follows them."""
    line_break = "\r\n" if original.count("\r\n") * 2 > body.count("\n") else "\n"
    root = read_spans(body)
    layout = _layout_of(root, body)
    if body and not body.endswith("\n"):
        original, body = original + line_break, body + "\n"
        splices = Splicer(body, layout).splices(root, wanted)
        yield _spliced(original, splices, line_break).removesuffix("\n").removesuffix("\r")
        root = read_spans(body)
    for each in (layout, replace(layout, allows_blocks=False)):
        yield _spliced(original, Splicer(body, each).splices(root, wanted), line_break)


def _spliced(original: str, splices: list[Splice], line_break: str) -> str:
    """The splices count each line break as one character, and the original may have two."""
    pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", original))]
    parts, position = [], 0
    for start, end, text in splices:
        parts += [original[position : start + bisect_left(pairs, start)], text.replace("\n", line_break)]
        position = end + bisect_left(pairs, end)
    return "".join(parts) + original[position:]


def _layout_of(root: Span | None, text: str) -> Layout:
    """Indent as the file's own top-level keys do."""

    def column(entry: Entry) -> int:
        return entry.start - text.rfind("\n", 0, entry.start) - 1

    indents: dict[str, int] = {}
    for entry in root.entries if root else []:
        if entry.value.is_block_collection:
            indents.setdefault(entry.value.kind, column(entry.value.entries[0]) - column(entry))
    mapping_indent = min(max(indents.get("mapping", indents.get("list", 2)), 2), 8)
    return Layout(mapping_indent, min(indents.get("list", mapping_indent), 6))


def _changed(old: Any, changes: Mapping[Location, object]) -> Any:
    """A copy of `old` with the changes, whose locations start from it. What an alias shares is not changed with it."""
    if () in changes:
        old = REMOVE if changes[()] is REMOVE else _in_place_of(old, changes[()])
    below: dict[Any, dict[Location, object]] = {}
    for location, value in changes.items():
        if location:
            below.setdefault(location[0], {})[location[1:]] = value
    if not below or old is REMOVE:
        return old
    is_list = isinstance(next(iter(below)), int)
    if not isinstance(old, list if is_list else dict):
        if all(value is REMOVE for value in changes.values()):
            return old
        old = [] if is_list else {}
    values = dict(enumerate(old) if is_list else old)
    for step, inner in below.items():
        if step in values or any(value is not REMOVE for value in inner.values()):
            values[step] = _changed(values.get(step), inner)
    values = {step: value for step, value in values.items() if value is not REMOVE}
    if not is_list:
        return values
    items = Items(values[index] for index in sorted(values))
    items.origins = [index if index < len(old) else None for index in sorted(values)]
    return items


def _in_place_of(old: Any, new: Any) -> Any:
    """A new value as the reader would give it, with the items of its lists matched to the old ones."""
    if isinstance(new, Mapping):
        earlier = old if isinstance(old, dict) else {}
        return {str(key): _in_place_of(earlier.get(key), item) for key, item in new.items()}
    if isinstance(new, list | tuple):
        return _matched(old if isinstance(old, list) else [], new)
    if isinstance(new, bool | int | float):
        return Plain(str(new).lower())
    return new if new is None or isinstance(new, str) else str(new)


def _matched(old: list[Any], new: list[Any] | tuple[Any, ...]) -> Items:
    origins: list[int | None] = [None] * len(new)
    if old:
        after = [comparable(_in_place_of(None, item)) for item in new]
        matcher = SequenceMatcher(None, [comparable(item) for item in old], after)
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            for origin, index in zip(range(old_start, old_end), range(new_start, new_end), strict=False):
                origins[index] = origin
    items = Items(
        _in_place_of(None if origin is None else old[origin], item)
        for origin, item in zip(origins, new, strict=True)
    )
    items.origins = origins
    return items
