"""Finding the parts of a text that are meant as JSON, in one pass."""

import json
import re
from collections.abc import Iterator

from evals_app.grading.matching.folding import Span

_SCALARS = r"(?:[\s,\d.eE+-]|true|false|null)*+"
# A mapping counts even with keys in single quotes or in none, so that a broken answer is not passed over.
_OPENING = rf"""\{{\s*+(?:["'}}]|\w++\s*+:)|\[{_SCALARS}[\[\]{{"]"""
# A string that is never closed runs to the end, which keeps the search linear.
_STRING_OR_BRACKET = r'(?s)"(?:[^"\\]|\\.)*+"?|[\[\]{}]'
# What citations, check boxes and empty placeholders look like.
_MARKER = r"\[[\[\]\s,\d-]*+|\{\s*+\}"
_LINE_CONTEXT = 200


def json_spans(text: str) -> list[Span]:
    """Each outermost mapping and list, valid or not. Markers such as [1] count only where they stand apart."""
    spans, markers = [], []
    has_list_apart = False
    for span in _bracketed(text):
        part = text[span[0] : span[1]]
        if not re.fullmatch(_MARKER, part):
            if part.startswith("{") or '"' in part or _is_json(part):
                spans.append(span)
        elif _stands_apart(text, span) and _is_json(part):
            spans.append(span)
            has_list_apart = has_list_apart or part.startswith("[")
        elif "," in part and _is_json(part):
            markers.append(span)
    # Where a list of whole numbers is an answer, another such list may be a second answer.
    return sorted(spans + markers) if has_list_apart else spans


def braced_spans(text: str) -> Iterator[Span]:
    """Each outermost part in braces, valid JSON or not, also where it stands in a list."""
    end = 0
    while (start := text.find("{", end)) >= 0:
        end = _closing_position(text, start)
        yield start, end


def _bracketed(text: str) -> Iterator[Span]:
    opening = re.compile(_OPENING)
    end = 0
    while match := opening.search(text, end):
        end = _closing_position(text, match.start())
        yield match.start(), end


def _closing_position(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`, or else the end of the text."""
    depth = 0
    for token in re.compile(_STRING_OR_BRACKET).finditer(text, start):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
            if depth == 0:
                return token.end()
    return len(text)


def _stands_apart(text: str, span: Span) -> bool:
    """Whether the span is between backticks, or on lines of its own."""
    start, end = span
    before = text[max(start - _LINE_CONTEXT, 0) : start].rpartition("\n")[2]
    after = text[end : end + _LINE_CONTEXT].partition("\n")[0]
    if before.endswith("`") and after.startswith("`"):
        return True
    return not (before + after).strip()


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
