"""The form in which text is compared, and the way back from a place in that form to the original."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple
from unicodedata import normalize

from evals_app.grading.matching.characters import INVISIBLE, plain_text

Span = tuple[int, int]

# Normalising takes quadratic time on an endless run of accents, so such a run is cut into pieces.
_LONG_RUN = re.compile(r"([^\w\x00-\x7f]{200})")
# A block ends before a character that never merges into the one before it, so it can be folded alone.
_BLOCK = re.compile(r".{1,64}.*?(?=[\x00-\x7f]|[^\W\u115f-\u11ff\u3164\uffa0]|\Z)", re.DOTALL)


class Folding(NamedTuple):
    """Which differences between two texts are ignored."""

    ignores_case: bool = False
    # The typographic characters that stay as they are.
    kept: frozenset[str] = frozenset()
    # False if a check looks for an accent on its own, which NFC would merge into its letter.
    composes: bool = True

    def apply(self, text: str) -> str:
        text = plain_text(text, self.kept)
        if text.isascii():
            return text.lower() if self.ignores_case else text
        return "".join(map(self._fold_letters, _LONG_RUN.split(text)))

    def _fold_letters(self, text: str) -> str:
        if self.ignores_case:
            text = normalize("NFD", text) if self.composes else text
            # A capital I may be the capital of a dotless i, so the two small letters share one form.
            text = text.casefold().replace("\u0131", "i")
        if not self.composes:
            return text
        # Lower-casing a dotted capital I leaves a second dot on the i.
        return normalize("NFC", text.replace("i\u0307", "i"))


class FoldedText:
    """A text with its folded form."""

    def __init__(self, original: str, folding: Folding) -> None:
        self.original = original
        self.text = folding.apply(original)
        self._folding = folding

    def original_span(self, start: int, end: int) -> Span:
        """The part of the original that became this part of the folded text."""
        if self.original.isascii() or self._is_aligned:
            return start, end
        first = self._last_position(start)
        if start == end:
            return first, first
        return first, self._end_position(end)

    @cached_property
    def _is_aligned(self) -> bool:
        """Whether each character became exactly one character."""
        plain = plain_text(self.original, self._folding.kept)
        return len(self.text) == len(plain) == len(self.original) and self.text in (plain, plain.casefold())

    @cached_property
    def _blocks(self) -> tuple[list[re.Match[str]], list[int]]:
        """The blocks of the original, and where each begins in the folded text."""
        blocks = list(_BLOCK.finditer(self.original))
        lengths = [len(self._folding.apply(block[0])) for block in blocks[:-1]]
        return blocks, list(accumulate(lengths, initial=0))

    def _last_position(self, folded: int) -> int:
        """The end of the longest start of the original that folds to at most this many characters."""
        blocks, starts = self._blocks
        index = bisect_right(starts, folded) - 1
        block = blocks[index]
        sizes = range(1, len(block[0]) + 1)
        size = bisect_right(sizes, folded - starts[index], key=lambda size: self._length(block[0][:size]))
        return block.start() + size

    def _end_position(self, folded: int) -> int:
        """The end of the letter, with its accents, that gave the last of this many folded characters."""
        blocks, starts = self._blocks
        index = bisect_left(starts, folded) - 1
        block = blocks[index]
        # One letter can fold to several, of which a match may cover only the first.
        letter_end = self._last_position(folded - 1) + 1
        length = self._length(self.original[block.start() : letter_end])
        end = self._last_position(starts[index] + length)
        while end > letter_end and self._is_dropped(self.original[end - 1]):
            end -= 1
        return end

    def _length(self, text: str) -> int:
        return len(self._folding.apply(text))

    def _is_dropped(self, character: str) -> bool:
        return character in INVISIBLE and character not in self._folding.kept


@lru_cache(maxsize=8)
def folded_text(original: str, folding: Folding) -> FoldedText:
    """The checks of one answer share its folded forms."""
    return FoldedText(original, folding)
