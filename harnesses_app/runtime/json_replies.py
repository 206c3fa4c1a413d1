"""Finding the JSON that a model was asked for, in a reply that may hold more than that."""

import json
import re
from typing import Any

from harnesses_app.lib.text import Json, map_strings, well_formed

MAX_REPLY_CHARACTERS = 200_000
MAX_FALSE_STARTS = 200
_OBJECT_START = re.compile(r'\{\s*"')
# Strings come first, so that a repair never reaches inside one.
_REPAIRABLE = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*[}\]])|[\u200b-\u200d\u2060\ufeff\u00a0]', re.DOTALL
)


class Unreadable(ValueError):
    pass


def find_object(reply: str, key: str) -> Json:
    """The one object in the reply that has `key`. Raises Unreadable if there is none, or any doubt."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise Unreadable(f"it is longer than {MAX_REPLY_CHARACTERS:,} characters")
    try:
        return _only_object(reply, key)
    except Unreadable:
        return _only_object(_repaired(reply), key)


def text_around_objects(reply: str) -> str:
    return _scan(_repaired(reply))[1]


def _repaired(reply: str) -> str:
    start = max(reply.find("{"), 0)
    return reply[:start] + _REPAIRABLE.sub(r"\1", reply[start:])


def _only_object(reply: str, key: str) -> Json:
    objects, prose = _scan(reply)
    candidates = [found for found in objects if key in found]
    if not candidates:
        raise Unreadable(f'it holds no JSON object with "{key}"')
    # Otherwise an object quoted inside a broken one would be taken for the reply.
    if re.search(rf"""["']{re.escape(key)}["']\s*:""", prose):
        raise Unreadable(f'"{key}" also appears in JSON that is not valid')
    if any(other[key] != candidates[0][key] for other in candidates[1:]):
        raise Unreadable(f'it holds more than one "{key}"')
    try:
        found: Json = map_strings(candidates[-1], well_formed)
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None
    return found


def _scan(reply: str) -> tuple[list[Json], str]:
    """The outermost valid objects, and the text around them."""
    objects: list[Json] = []
    prose, position, false_starts = [], 0, 0
    while start := _OBJECT_START.search(reply, position):
        try:
            found, end = _DECODER.raw_decode(reply, start.start())
        except Unreadable:
            raise
        except (ValueError, RecursionError):
            if (false_starts := false_starts + 1) > MAX_FALSE_STARTS:
                raise Unreadable("it holds too much JSON that is not valid") from None
            prose.append(reply[position : start.start() + 1])
            position = start.start() + 1
        else:
            objects.append(found)
            prose.append(reply[position : start.start()])
            position = end
    return objects, "".join(prose) + reply[position:]


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise Unreadable(f'it holds more than one "{key}"')
        found[key] = value
    return found


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
