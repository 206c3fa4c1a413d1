"""What a form says when someone else has saved since it was shown."""

import json
from collections.abc import Mapping

from harnesses_app.definitions.edit_merge import Clash
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.whole_numbers import read_whole_number
from harnesses_app.models import AgentRevision, CapabilityRevision, HarnessRevision

CLASHES_SHOWN, CHARACTERS_SHOWN, DIFF_LINES_SHOWN = 20, 2000, 200


def shown_revision(typed: Mapping[str, str], newest: int) -> int:
    """The number of the revision that the form was filled from."""
    number = read_whole_number(typed.get("based_on", ""))
    return newest if number is None else number


def conflict_notice(
    newest: HarnessRevision | AgentRevision | CapabilityRevision, clashes: list[Clash], diff: str, link: str
) -> Json:
    """The context of definitions/conflict.html. `diff` has the other person's changes, and `link` leads to them."""
    lines = diff.split("\n")
    return {
        "revision": newest,
        "clash_count": len(clashes),
        "clashes": [
            {"place": each.place, "mine": _as_text(each.mine), "theirs": _as_text(each.theirs)}
            for each in clashes[:CLASHES_SHOWN]
        ],
        "diff": "\n".join(clip(line, CHARACTERS_SHOWN) for line in lines[:DIFF_LINES_SHOWN]),
        "link": link,
    }


def _as_text(value: object) -> str:
    if isinstance(value, dict) and "content" in value:
        value = value["content"] or "An empty file"
    elif isinstance(value, dict) and "config" in value:
        value = value["config"] or "Ticked"
    elif isinstance(value, list):
        value = "\n".join(map(_as_text, value))
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return clip(text, CHARACTERS_SHOWN)
