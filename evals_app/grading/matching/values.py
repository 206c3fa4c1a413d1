"""Comparing a text with a value that a check wrote."""

import re
from collections.abc import Iterator
from functools import lru_cache
from unicodedata import combining

from evals_app.grading.matching.characters import INVISIBLE, TYPOGRAPHIC, VARIANTS, incidental
from evals_app.grading.matching.folding import FoldedText, Folding, Span, folded_text
from evals_app.grading.matching.words import splits_a_number, splits_a_word

_DOTLESS_I = "\u0131"
_ANY_I = re.compile("[iI\u0130\u0131\ufb01\ufb03]")
_PUNCTUATION = re.compile(
    "[" + "".join(re.escape(plain) + variants for plain, variants in VARIANTS.items() if plain) + "]"
)


class Value:
    """A text that a check looks for."""

    def __init__(
        self, written: str, *, case_sensitive: bool, forbids: bool = False, whole_words: bool = False
    ) -> None:
        self.written = written
        self.case_sensitive = case_sensitive
        self.whole_words = whole_words
        self._forbids = forbids
        # The typographic characters that match only themselves.
        self.named = TYPOGRAPHIC.intersection(written)
        if forbids and self.named:
            self.named -= incidental(written)
        starts_with_accent = not written.isascii() and combining(written[0])
        self._folding = Folding(
            ignores_case=not case_sensitive,
            kept=self.named.intersection(INVISIBLE) if self.named else frozenset(),
            composes=not starts_with_accent,
        )
        self._folded = self._folding.apply(written)

    def first_span_in(self, text: str) -> Span | None:
        if self.whole_words or not (text.isascii() and self.written.isascii()):
            return next(self.spans_in(text), None)
        start = (text if self.case_sensitive else text.lower()).find(self._folded)
        return None if start < 0 else (start, start + len(self._folded))

    def spans_in(self, text: str) -> Iterator[Span]:
        """Each place where the text holds the value, in order. The places may overlap."""
        if not all(character in text for character in self.named):
            return
        searched = folded_text(text, self._folding)
        position = searched.text.find(self._folded)
        while position >= 0:
            if span := self._span_at(searched, position):
                yield span
            position = searched.text.find(self._folded, position + 1)

    def _span_at(self, searched: FoldedText, position: int) -> Span | None:
        """The place in the original of a match in the folded text, or None if the match does not count."""
        edges = position, position + len(self._folded)
        if self.whole_words and any(splits_a_word(searched.text, edge) for edge in edges):
            return None
        start, end = searched.original_span(*edges)
        if self.whole_words and splits_a_number((start, end), searched.original, forbids=self._forbids):
            return None
        return (start, end) if self._agrees_with(searched.original[start:end]) else None

    def equals(self, text: str) -> bool:
        return self._folding.apply(text) == self._folded and self._agrees_with(text)

    def _agrees_with(self, found: str) -> bool:
        """Whether a text that folds to the same form also has the details that folding hides."""
        if self.named:
            for wanted, given in _pairs(_PUNCTUATION, self.written, found):
                if wanted in self.named and wanted != given:
                    return False
        if _DOTLESS_I in self.written or _DOTLESS_I in found:
            letters = _pairs(_ANY_I, Folding().apply(self.written), Folding().apply(found))
            # A dotless i matches only itself and its capital.
            return all(set(pair) <= {_DOTLESS_I, "I"} for pair in letters if _DOTLESS_I in pair)
        return True


def _pairs(character: re.Pattern[str], first: str, second: str) -> Iterator[tuple[str, str]]:
    return zip(character.findall(first), character.findall(second), strict=False)


@lru_cache(maxsize=1024)
def value_of(
    written: str, *, case_sensitive: bool, forbids: bool = False, whole_words: bool = False
) -> Value:
    return Value(written, case_sensitive=case_sensitive, forbids=forbids, whole_words=whole_words)


def caseless_key(text: str) -> str:
    """A key that two texts share if they read the same, for when neither was written by a check."""
    return Folding(ignores_case=True).apply(text)
