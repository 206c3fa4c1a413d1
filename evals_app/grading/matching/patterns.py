"""Searching a text with a pattern that a check wrote."""

import re
import time
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evals_app.grading.evidence import QUICK_PATTERN_S
from evals_app.grading.matching.characters import LONG_DASHES, TYPOGRAPHIC
from evals_app.grading.matching.folding import FoldedText, Span, folded_text
from evals_app.grading.matching.pattern_rewriting import RewrittenPattern
from harnesses_app.lib.patterns import compile_pattern

if TYPE_CHECKING:
    import regex

_FLAGS = re.IGNORECASE | re.MULTILINE


class Match(NamedTuple):
    """What a pattern matched, as it stands in the original text."""

    text: str
    span: Span


class Pattern:
    """A pattern that ignores case, and whose ^ and $ work per line."""

    def __init__(self, written: str, *, forbids: bool) -> None:
        """Raises ValueError with the reason if the pattern is invalid or too large."""
        self._as_written = compile_pattern(written, _FLAGS)
        self._rewritten = RewrittenPattern(written, forbids=forbids)
        self._forbids = forbids

    def matches_in(self, text: str, patience_s: float) -> Iterator[Match]:
        """The matches, which do not overlap. Raises TimeoutError."""
        if text.isascii() and self._rewritten.has_ascii_literals_only:
            # Letting other threads run costs two thread switches, which is more than a quick search takes.
            is_slow = patience_s > QUICK_PATTERN_S
            found = self._as_written.finditer(text, timeout=patience_s, concurrent=is_slow)
            return (Match(match[0], match.span()) for match in found)
        return self._folded_matches(text, patience_s)

    def _folded_matches(self, text: str, patience_s: float) -> Iterator[Match]:
        compiled, forms = self._compiled, self._forms(text)
        deadline = time.monotonic() + patience_s
        is_matched = bytearray(len(text))
        for form in forms:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            for match in compiled.finditer(form.text, timeout=left):
                start, end = form.original_span(*match.span())
                if form is forms[0] or not any(is_matched[start:end]):
                    is_matched[start:end] = b"\1" * (end - start)
                    yield Match(text[start:end], (start, end))

    def _forms(self, text: str) -> list[FoldedText]:
        """The forms of the text to search. Where their matches overlap, the earlier form's is taken."""
        folding = self._rewritten.folding
        if not self._forbids:
            # One form only: a pattern that rules something out would match a form that hides it.
            return [folded_text(text, folding)]
        foldings = (
            # An id ends at a long dash, even if the pattern allows hyphens in it.
            folding._replace(kept=folding.kept.union(LONG_DASHES)),
            folding,
            # Folding must not hide a match, such as one that begins after a zero-width space.
            folding._replace(kept=TYPOGRAPHIC),
        )
        forms = (folded_text(text, each) for each in foldings)
        return list({form.text: form for form in forms}.values())

    @cached_property
    def _compiled(self) -> "regex.Pattern[str]":
        # Slow to import. The limits on size were applied to the pattern as it was written.
        import regex

        return regex.compile(self._rewritten.source, _FLAGS | regex.VERSION0)


@lru_cache(maxsize=4096)
def pattern_of(written: str, *, forbids: bool) -> Pattern:
    return Pattern(written, forbids=forbids)
