"""Splitting a valid pattern into its literal characters, its character classes and the rest."""

import codecs
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_ESCAPE = r"\\(?:N\{[^}]*\}|U\w{8}|u\w{4}|x\w\w|[0-3][0-7]{2}|0[0-7]?|\d\d?|.)"
_TOKEN = re.compile(
    rf"""
      (?P<set>    \[ \^?+ \]?+ (?: \[:\w+:\] | \\. | [^\]] )* \] )
    | (?P<repeat> [*+?] | \{{ [\w<=+,]* \}} )
    | (?P<remark> \(\?\# (?: \\. | [^)] )* \) )
    | (?P<other>  \(\?P=\w+\) | [.^$|] )
    | (?P<open>   \( (?: \? (?: (?P<on>[a-zL]*) (?:-(?P<off>[a-z]+))? [:)] | P<\w+> | \(\w+\) | <?[=!] | > ) )? )
    | (?P<close>  \) )
    | (?P<single> {_ESCAPE} | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_LAYOUT = re.compile(r"(?:[ \t\n\r\f\v]|#[^\n]*)*")
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_CODE = re.compile(r"\\(?:[NUux0afnrtv]|[0-3][0-7]{2})")


class Token(NamedTuple):
    kind: Literal["literal", "set", "repeat", "other"]
    source: str
    # The character that a literal stands for.
    character: str = ""
    # False under the flags (?-i) and (?a).
    folds_case: bool = False


def tokens_of(pattern: str) -> Iterator[Token]:
    """The tokens in order, without comments and without the white space of a verbose pattern."""
    # The flags in force in each open group. Checks ignore case from the start.
    scopes = [{"i"}]
    position = 0
    while match := _TOKEN.match(pattern, position):
        source, position = match[0], match.end()
        if match["open"]:
            flags = scopes[-1].union(match["on"] or "").difference(match["off"] or "")
            if match["on"] and source.endswith(")"):
                scopes[-1] = flags
            else:
                scopes.append(flags)
        elif match["close"] and len(scopes) > 1:
            scopes.pop()
        if not match["remark"]:
            yield _token(match, folds_case="i" in scopes[-1] and "a" not in scopes[-1])
        if "x" in scopes[-1] and (layout := _LAYOUT.match(pattern, position)):
            position = layout.end()


def _token(match: re.Match[str], *, folds_case: bool) -> Token:
    if match["set"]:
        return Token("set", match[0])
    if match["repeat"]:
        return Token("repeat", match[0])
    if match["single"] and (character := _character(match[0])):
        return Token("literal", match[0], character, folds_case)
    return Token("other", match[0])


def ranges_in(character_class: str) -> Iterator[tuple[str, str]]:
    """The first and last character of each member of a class, whether or not the class is negated."""
    members = character_class[1:-1].removeprefix("^").replace("[:ascii:]", r"\x00-\x7f")
    for written_first, written_last in _MEMBER.findall(members):
        first, last = _character(written_first), _character(written_last or written_first)
        if first and last:
            yield first, last


def _character(source: str) -> str | None:
    """The character that is written as itself or as an escape. None for the likes of \\d, \\b and \\1."""
    if _CODE.match(source):
        return codecs.decode(source, "unicode_escape")
    if len(source) > 1 and source[1].isascii() and source[1].isalnum():
        return None
    return source[-1]
