"""One value, as it was in two runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.text import Json


@dataclass(frozen=True)
class Diff:
    # What sort of value it is, such as model, parameter, prompt, capability or case.
    kind: str
    where: str
    # None stands for absent.
    before: str | None
    after: str | None

    def as_json(self) -> Json:
        action = "changed"
        if self.before is None:
            action = "added"
        elif self.after is None:
            action = "removed"
        return vars(self) | {"action": action, "text": self.before if self.after is None else self.after}


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=dict)


def field_diffs(
    kind: str, before: Mapping[str, Any], after: Mapping[str, Any], *, of: str = ""
) -> list[Diff]:
    """A diff for each key whose values differ. `of` names what the fields belong to."""
    diffs = []
    for name in {**before, **after}:
        old, new = (None if side.get(name) is None else as_text(side[name]) for side in (before, after))
        if old != new:
            diffs.append(Diff(kind, f"{name} of {of}" if of else name, old, new))
    return diffs
