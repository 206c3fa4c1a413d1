"""Small helpers for text that came from a user or a model."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Json = dict[str, Any]

MAX_REPLY_DEPTH = 100
MAX_JSON_VALUES = 2_000_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in a JSON value, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_strings(key, change): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return value


def strings_in(value: Any) -> list[str]:
    """Every string in a JSON value, keys included."""
    if isinstance(value, dict):
        return [text for pair in value.items() for text in strings_in(pair)]
    if isinstance(value, list | tuple):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def parse_json(text: str, decoder: json.JSONDecoder | None = None) -> Any:
    """Parse JSON from outside into values that can be stored and printed. Raises ValueError."""
    try:
        value = (decoder or _DECODER).decode(text)
        return map_strings(value, well_formed) if "\\ud" in text or "\\uD" in text else value
    except RecursionError:
        raise ValueError("nested too deeply") from None


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


def refuse_constant(name: str) -> Any:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_constant=refuse_constant)


def _finite(written: str) -> float:
    number = float(written)
    if not math.isfinite(number):
        raise ValueError(f"{clip(written, 20)} is too large a number")
    return number


_FINITE_DECODER = json.JSONDecoder(parse_constant=refuse_constant, parse_float=_finite)


def parse_finite_json(text: str) -> Any:
    """As `parse_json`, but it refuses a number such as 1e999, which could not be written as JSON again."""
    return parse_json(text, _FINITE_DECODER)


def parse_reply_json(text: str) -> Any:
    """Parse JSON that a model wrote. Raises ValueError.

    Infinite numbers and very deep nesting are refused too, since they could be neither stored nor sent back.
    """
    value = parse_finite_json(text)
    if text.count("[") + text.count("{") > MAX_REPLY_DEPTH and is_deeper_than(value, MAX_REPLY_DEPTH):
        raise ValueError("nested too deeply")
    return value


def has_too_many_values(text: str) -> bool:
    """Ask this of JSON before parsing it, because each `[],` of three bytes would take about thirty times that."""
    if sum(map(text.count, ",]}")) <= MAX_JSON_VALUES:
        return False
    structure, strings = _STRING.subn("", text, count=MAX_JSON_VALUES)
    return strings == MAX_JSON_VALUES or sum(map(structure.count, ",]}")) > MAX_JSON_VALUES


def is_deeper_than(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        children: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                children.extend(item.values())
            elif isinstance(item, list):
                children.extend(item)
        level = children
    return bool(level)


def lines_of(text: str) -> Iterator[str]:
    """Each line with its line feed, without making a copy of the whole text."""
    return (match[0] for match in _LINE.finditer(text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: str, limit: int = 80) -> str:
    """Shorten text to one line in double quotes, for use in an error message."""
    return '"' + clip(text, limit).replace("\r", "\\r").replace("\n", "\\n") + '"'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as "1 trial" or "2,000 trials"."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def in_a_list(names: Sequence[str]) -> str:
    """The names as a sentence lists them, such as "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def with_line_feeds(text: str) -> str:
    """Turn the line ends of Windows and of old Macs into line feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def estimate_tokens(text: str) -> int:
    return (len(text.encode(errors="replace")) + 3) // 4


def clip_bytes(text: str, limit: int) -> str:
    return text.encode()[:limit].decode(errors="ignore")


def clip_middle(text: str, limit: int) -> str:
    """Shorten text to `limit` bytes by cutting out its middle.

    A fifth of the room goes to the start and the rest to the end, where a command's outcome usually is.
    """
    raw = text.encode()
    if len(raw) <= limit:
        return text
    room = max(limit - 40, 0)
    head, tail = raw[: room // 5], raw[len(raw) - (room - room // 5) :]
    return f"{head.decode(errors='ignore')}\n[… {len(raw) - room} bytes left out …]\n{tail.decode(errors='ignore')}"


def duration_in_words(ms: float) -> str:
    if ms < 1000:
        return f"{ms:.0f} ms"
    return f"{ms / 1000:.1f} s" if ms < 120_000 else f"{ms / 60_000:.0f} min"


def percent_in_words(rate: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(rate, 0.01), 0.99) if 0 < rate < 1 else rate:.0%}"
