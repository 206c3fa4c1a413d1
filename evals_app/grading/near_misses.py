"""Warnings for when a small detail of the text decided a check, perhaps against its author's intent."""

import re
import unicodedata
from collections.abc import Iterator

from evals_app.grading.matching.characters import plain_text, visible_text
from evals_app.grading.matching.folding import Span
from evals_app.grading.matching.values import Value, value_of
from harnesses_app.lib.text import quoted

_CONTEXT = 40
_DECIMAL_MARK = r"[.,\u066b\u066c]"
_GROUP_MARK = r"['\u2019\u00a0\u2009\u202f]"
_SIGN = r"(?<![\w)%-])[-\u2010\u2011\u2013\u2212]"
_NUMBER = re.compile(rf"(?:{_SIGN})?(?:(?<![\w.)])\.)?\d+(?:{_DECIMAL_MARK}\d+|{_GROUP_MARK}\d{{3}}(?!\d))*")


def may_cut_a_number(span: Span, text: str) -> bool:
    """A quick test that rules out most matches: one must have a digit at an end, and no space beside it."""
    start, end = span
    cuts_start = text[start].isdecimal() and text[start - 1 : start] not in ("", " ")
    cuts_end = text[end - 1].isdecimal() and text[end : end + 1] not in ("", " ")
    return cuts_start or cuts_end


def inside_longer_number(value: Value, text: str) -> str | None:
    """A warning, if the text holds the value only where a number in it goes on, as 18 does in 180."""
    longer = None
    for span in value.spans_in(text):
        number = _number_cut_by(span, text)
        if number is None:
            return None
        longer = longer or number
    if longer is None:
        return None
    return f"{quoted(value.written, 60)} matched only inside a longer number, {quoted(longer, 60)}."


def _number_cut_by(span: Span, text: str) -> str | None:
    """The number that lies partly inside the span and partly outside it."""
    before = visible_text(text[max(span[0] - _CONTEXT, 0) : span[0]])
    inside = visible_text(text[span[0] : span[1]])
    after = visible_text(text[span[1] : span[1] + _CONTEXT])
    start, end = len(before), len(before) + len(inside)
    for number in _NUMBER.finditer(before + inside + after):
        if number.start() < start < number.end():
            return number[0]
        if number.start() < end < number.end() and not _adds_only_zeros(number[0], end - number.start()):
            return number[0]
    return None


def _adds_only_zeros(number: str, length: int) -> bool:
    """Whether the first `length` characters are the same amount, as 18 is in 18.00."""
    has_decimals = re.fullmatch(r"[^.]*\.\d\d?", number) is not None
    rest = number[length:]
    return has_decimals and "." in number[: length + 1] and not rest.strip(".0")


def typography_misses(values: list[Value], text: str, *, whole: bool = False) -> Iterator[str]:
    """A warning for each of these absent values that the text holds with other typography.

    With `whole`, the value has to be the whole text.
    """
    for value in values:
        plain = plain_text(value.written)
        # A value that is all punctuation is about its very characters.
        if not value.named or not any(character.isalnum() for character in plain):
            continue
        relaxed = value_of(plain, case_sensitive=value.case_sensitive)
        is_found = relaxed.equals(text) if whole else relaxed.first_span_in(text)
        if is_found:
            names = " and ".join(map(_name, sorted(value.named)[:3]))
            yield (
                f"{quoted(value.written, 60)} was not found only because of its {names}. "
                "Write plain characters to match any typography."
            )


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
