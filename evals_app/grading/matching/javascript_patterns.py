"""Searching with a pattern in JavaScript's syntax, so that it matches what `new RegExp(pattern)` would."""

import re
from collections.abc import Iterator
from functools import lru_cache

from evals_app.grading.matching.patterns import Match
from harnesses_app.lib.patterns import compile_pattern

_SPACES = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_NOT_SPACES = (
    r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\ufefe\uff00-\uffff"
)
# What each class escape holds, as it is written between square brackets.
_CLASSES = {
    "d": "0-9",
    "D": r"\x00-/:-\uffff",
    "w": "0-9A-Z_a-z",
    "W": r"\x00-/:-@\[-\^`{-\uffff",
    "s": _SPACES,
    "S": _NOT_SPACES,
}
_SIGNS = {".": r"[^\n\r\u2028\u2029]", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "0": "\0", "b": "\b"}
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|0?[0-9]|.)"
_TOKEN = re.compile(
    rf"(?s){_ESCAPE}|\[(?:\\.|[^\]\\])*+\]|\(\?(?:[:=!]|<[=!]|<\w+>)?|(?:[*+?]|\{{[0-9]+(?:,[0-9]*)?\}})[?+]?|."
)
_CLASS_ITEM = re.compile(rf"(?s){_ESCAPE}|.")
_BEYOND_ONE_UNIT = re.compile("[\U00010000-\U0010ffff]")


def javascript_matches(pattern: str, text: str, patience_s: float) -> Iterator[Match]:
    """The matches, which do not overlap. Raises TimeoutError."""
    units = _as_code_units(text)
    for match in compile_pattern(translated(pattern)).finditer(units, timeout=patience_s):
        start, end = match.span()
        if len(units) > len(text):
            start, end = (_characters_in(units[:position]) for position in (start, end))
        yield Match(text[start:end], (start, end))


@lru_cache(maxsize=4096)
def translated(pattern: str) -> str:
    """The same pattern in Python's syntax. Raises ValueError with the reason."""
    source = "".join(map(_translated_token, _TOKEN.findall(_as_code_units(pattern))))
    compile_pattern(source)
    return source


def _as_code_units(text: str) -> str:
    """JavaScript sees an emoji as two characters."""

    def pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return _BEYOND_ONE_UNIT.sub(pair, text)


def _characters_in(units: str) -> int:
    return len(units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def _translated_token(token: str) -> str:
    if token in _SIGNS:
        return _SIGNS[token]
    if token in ("(?", "[", "\\") or (token[0] in "*+?{" and token[1:].endswith("+")):
        raise ValueError(f"is not a valid regular expression in JavaScript, because of {token}")
    if token.startswith("(?<") and token.endswith(">"):
        return "(?P" + token[2:]
    if token.startswith("["):
        return _translated_class(token[1:-1])
    if token.startswith("\\") and token[1] in _CLASSES:
        return f"[{_CLASSES[token[1]]}]"
    if re.fullmatch(r"\\[1-9]", token):
        # A reference to a group that took no part matches the empty text.
        return f"(?({token[1]}){token})"
    if token[0] in "()|^*+?" or (token[0] == "{" and len(token) > 1):
        return token
    return _literal(token)


def _translated_class(inside: str) -> str:
    is_negated = inside.startswith("^")
    items = _CLASS_ITEM.findall(inside.removeprefix("^"))
    if not items:
        return r"[\s\S]" if is_negated else "(?!)"
    sets = [_CLASSES.get(item[1:]) if item.startswith("\\") else None for item in items]
    parts = []
    index = 0
    while index < len(items):
        width = 3 if items[index + 1 : index + 2] == ["-"] and index + 2 < len(items) else 1
        positions = range(index, index + width)
        if width == 3 and not any(sets[position] for position in positions):
            parts.append(f"{_literal(items[index])}-{_literal(items[index + 2])}")
        else:
            parts += [sets[position] or _literal(items[position]) for position in positions]
        index += width
    return f"[{'^' if is_negated else ''}{''.join(parts)}]"


def _literal(token: str) -> str:
    """A character, or an escape that stands for one, in a form that means the same inside and outside a class."""
    character = token
    if token.startswith("\\"):
        name = token[1:]
        if name[0] in "xu" and len(name) > 1:
            character = chr(int(name[1:], 16))
        elif name in ("c", "k") or (name.isdigit() and name != "0"):
            raise ValueError(f"has {token}, which is not supported. Write the pattern without it")
        else:
            character = _CONTROLS.get(name, name)
    return re.escape(character) if character.isprintable() else f"\\u{ord(character):04x}"
