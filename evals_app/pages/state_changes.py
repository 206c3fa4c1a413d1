"""The rows that show, on a trial's page, what its tools changed in the state."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evals_app.grading.state import parsed, state_record
from harnesses_app.lib.text import Json, clip

MAX_ROWS = 200
_VERBS = {"add": "Added", "replace": "Changed", "remove": "Removed"}


class Row(NamedTuple):
    place: str
    verb: str
    before: str
    after: str


class StateChanges(NamedTuple):
    rows: list[Row]
    left_out: int


def state_changes(events: Sequence[Json], texts: Mapping[str, str]) -> StateChanges | None:
    """None if the trial has no state. Without the initial state among `texts`, the old values are blank."""
    try:
        record = state_record(events)
        if record is None:
            return None
        changes, text = record["changes"], texts.get(record["key"])
        rows = _rows(changes[:MAX_ROWS], parsed(text) if text and changes else None)
    except (LookupError, TypeError, AttributeError, ValueError):
        # A published or imported run can hold any events.
        return None
    return StateChanges(rows, len(changes) - len(rows))


def _rows(changes: list[Json], state: Json | None) -> list[Row]:
    from evals_app.grading.user_code.state_changes import with_changes

    rows = []
    for change in changes:
        path, before = change["path"], ""
        if state is not None:
            if change["op"] != "add":
                before = _shown(_value_at(state, path))
            # An index counts the items that earlier changes added or removed.
            state = with_changes(state, [change])
        place = "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        after = _shown(change["value"]) if "value" in change else ""
        rows.append(Row(clip(place, 200), _VERBS[change["op"]], before, after))
    return rows


def _value_at(value: Any, path: list[str | int]) -> Any:
    for step in path:
        value = value[step]
    return value


def _shown(value: Any) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 500)
