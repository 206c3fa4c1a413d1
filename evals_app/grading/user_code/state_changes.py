"""The changes that lead from one state to another: finding them, and applying them.

A change is `{op, path, value}`. `op` is `add`, `replace` or `remove`, and `path` is a list of keys and indexes.
Changes apply in order. `host.py` loads this file by its path, so it uses only the standard library.
"""

import json
import marshal
from collections.abc import Iterator
from difflib import SequenceMatcher
from operator import is_
from typing import Any

Json = dict[str, Any]
Path = list[str | int]

# A mapping or list of more bytes than this is compared item by item, unless its items are very small.
_LARGEST_PART = 8192
_SMALLEST_ITEM = 100


def with_changes(state: Json, changes: list[Json]) -> Json:
    """A changed version of the state, which shares with it whatever did not change."""
    state = dict(state)
    copies: dict[int, Any] = {}
    for change in changes:
        parent = state
        for step in change["path"][:-1]:
            if id(parent[step]) not in copies:
                parent[step] = parent[step].copy()
                copies[id(parent[step])] = parent[step]
            parent = parent[step]
        _apply(change, parent)
    return state


def _apply(change: Json, parent: Any) -> None:
    step = change["path"][-1]
    if change["op"] == "remove":
        del parent[step]
    elif change["op"] == "add" and isinstance(parent, list):
        parent.insert(step, change["value"])
    else:
        parent[step] = change["value"]


def differences(old: Any, new: Any, path: Path) -> Iterator[Json]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], [*path, key])
            else:
                yield {"op": "remove", "path": [*path, key]}
        yield from ({"op": "add", "path": [*path, key], "value": new[key]} for key in new if key not in old)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(old, new, path)
    # To Python, 1, 1.0 and true are equal.
    elif type(old) is not type(new) or old != new:
        yield {"op": "replace", "path": path, "value": new}


def _list_differences(old: list[Any], new: list[Any], path: Path) -> Iterator[Json]:
    """Items are matched first, so that removing one does not count as changing all those after it."""
    matcher = SequenceMatcher(None, list(map(json.dumps, old)), list(map(json.dumps, new)))
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag == "equal":
            continue
        paired = min(old_end - old_start, end - start)
        for offset in range(paired):
            yield from differences(old[old_start + offset], new[start + offset], [*path, start + offset])
        for _ in range(old_start + paired, old_end):
            yield {"op": "remove", "path": [*path, start + paired]}
        for index in range(start + paired, end):
            yield {"op": "add", "path": [*path, index], "value": new[index]}


def _as_json(value: Any) -> Any:
    """A copy, as JSON would hold it. Raises TypeError, ValueError or RecursionError if JSON cannot."""
    return json.loads(json.dumps(value, allow_nan=False))


class WorkingCopy:
    """One parsed state that serves every trial, since copying a large one for each call would be slow.

    A call gets it with its own trial's changes applied. Afterwards, whatever differs is noted and put back.
    """

    def __init__(self, text: str) -> None:
        self._root = _Part(json.loads(text))

    def lend(self, changes: list[Json]) -> Any:
        for change in changes:
            parent = self._root.value
            for step in change["path"][:-1]:
                parent = parent[step]
            _apply(change, parent)
        return self._root.value

    def take_back(self) -> list[Json]:
        """Restore the initial state, and return how it differed. If this raises, the copy is of no more use."""
        changes: list[Json] = []
        self._root.restore(self._root.value, [], changes)
        return changes


class _Part:
    """A value of the state, with a record of what it was at first: its bytes, or else its items' records."""

    __slots__ = ("_bytes", "_items", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        # marshal is the quickest exact comparison. It also marks an object that has gained a second
        # reference, so two places that a tool has made share one object do not stay so for other trials.
        self._bytes = marshal.dumps(value)
        self._items: dict[Any, _Part] = {}
        size = len(self._bytes)
        if size > _LARGEST_PART and isinstance(value, dict | list) and size > _SMALLEST_ITEM * len(value):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            self._bytes, self._items = b"", {key: _Part(item) for key, item in pairs}

    def restore(self, found: Any, path: Path, changes: list[Json]) -> None:
        """Add how `found`, which is in this part's place, differs. `value` is then as it was at first."""
        if not (self._items and found is self.value and self._has_its_items()):
            new = _as_json(found)
            self._reload()
            changes += differences(self.value, new, path)
            return
        for key, item in self._items.items():
            if isinstance(found, dict) and key not in found:
                changes.append({"op": "remove", "path": [*path, key]})
                item._reload()
            elif not item._is_untouched(found[key]):
                item.restore(found[key], [*path, key], changes)
        keys = found if isinstance(found, dict) else range(len(found))
        changes += [
            {"op": "add", "path": [*path, key], "value": _as_json(found[key])}
            for key in keys
            if key not in self._items
        ]
        self._gather()

    def _has_its_items(self) -> bool:
        """Whether the items can still be compared one by one."""
        if isinstance(self.value, dict):
            return all(type(key) is str for key in self.value)
        items = [item.value for item in self._items.values()]
        return len(self.value) >= len(items) and all(map(is_, self.value, items))

    def _is_untouched(self, found: Any) -> bool:
        try:
            return found is self.value and not self._items and marshal.dumps(found) == self._bytes
        except ValueError:
            return False

    def _reload(self) -> None:
        if self._items:
            for item in self._items.values():
                item._reload()
            self._gather()
        else:
            self.value = value = marshal.loads(self._bytes)
            self._bytes = marshal.dumps(value)

    def _gather(self) -> None:
        values = {key: item.value for key, item in self._items.items()}
        self.value = values if isinstance(self.value, dict) else list(values.values())
