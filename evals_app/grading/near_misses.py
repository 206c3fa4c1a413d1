"""Warnings for when a small detail of the text decided a check, perhaps against its author's intent."""

import unicodedata
from collections.abc import Iterator

from evals_app.grading.matching.characters import plain_text
from evals_app.grading.matching.folding import Span
from evals_app.grading.matching.values import Value, value_of
from evals_app.grading.matching.words import number_cut_by
from harnesses_app.lib.text import quoted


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
        number = number_cut_by(span, text)
        if number is None:
            return None
        longer = longer or number
    if longer is None:
        return None
    return (
        f"{quoted(value.written, 60)} matched only inside a longer number, {quoted(longer, 60)}. "
        'Set "whole_words: true", or use a "number" check.'
    )


def typography_misses(values: list[Value], text: str, *, whole: bool = False) -> Iterator[str]:
    """A warning for each of these absent values that the text holds with other typography.

    With `whole`, the value has to be the whole text.
    """
    for value in values:
        plain = plain_text(value.written)
        # A value that is all punctuation is about its very characters.
        if not value.named or not any(character.isalnum() for character in plain):
            continue
        relaxed = value_of(plain, case_sensitive=value.case_sensitive, whole_words=value.whole_words)
        is_found = relaxed.equals(text) if whole else relaxed.first_span_in(text)
        if is_found:
            names = " and ".join(map(_name, sorted(value.named)[:3]))
            yield (
                f"{quoted(value.written, 60)} was not found only because of its {names}. "
                "Write plain characters to match any typography."
            )


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
