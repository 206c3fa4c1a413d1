"""Rewriting a pattern so that its literal text is compared as a value is.

The text keeps its case when a pattern searches it, because a pattern can count characters or ask for capitals.
So it is the pattern's literal text that is folded.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from unicodedata import combining, is_normalized, normalize

from evals_app.grading.matching.characters import (
    LONG_DASHES,
    PLAIN,
    TYPOGRAPHIC,
    VARIANTS,
    incidental,
    is_lost_by_composing,
)
from evals_app.grading.matching.folding import Folding
from evals_app.grading.matching.pattern_tokens import Token, ranges_in, tokens_of

_DECOMPOSED_MEMBER = re.compile(r"(?<![-\\])[^\W\d][\u0300-\u036f\u3099\u309a]+")
_CAPITAL_I = re.compile("([I\u0130])")
# The engine pairs I with the dotless i, and i with the dotted capital. It does not pair the two capitals.
_CAPITAL_I_CLASSES = {"I": "[iI]", "\u0130": "[i\u0130]"}


class RewrittenPattern:
    """A pattern's new source, and what the text must keep for it."""

    def __init__(self, pattern: str, *, forbids: bool) -> None:
        self._forbids = forbids
        # The typographic characters that the pattern names, which therefore match only themselves.
        self._named: set[str] = set()
        self._composes = True
        tokens = list(tokens_of(pattern))
        self.has_ascii_literals_only = pattern.isascii() and all(
            token.character.isascii() for token in tokens
        )
        self.source = "".join(self._rewritten(tokens))
        self.folding = Folding(kept=frozenset(self._named), composes=self._composes)

    def _rewritten(self, tokens: list[Token]) -> Iterator[str]:
        groups = [list(group) for _, group in groupby(tokens, key=lambda token: token.kind)]
        for group, following in pairwise([*groups, [Token("other", "")]]):
            if group[0].kind == "literal":
                yield self._phrase(group, is_repeated=following[0].kind == "repeat")
            elif group[0].kind == "set":
                yield from (self._character_class(token.source) for token in group)
            else:
                yield from (token.source for token in group)

    def _character_class(self, source: str) -> str:
        source = _DECOMPOSED_MEMBER.sub(lambda letter: normalize("NFC", letter[0]), source)
        ranges = list(ranges_in(source))
        for first, last in ranges:
            self._named.update(character for character in TYPOGRAPHIC if first <= character <= last)
            if is_lost_by_composing(first):
                self._composes = False
        if not any(first <= "!" and last >= "~" for first, last in ranges):
            return source
        # A class that holds all of ASCII tells it from the rest, so every other character has to stay.
        self._named.update(TYPOGRAPHIC)
        if not all(last.isascii() for _, last in ranges):
            return source
        # Ignoring case would count a few other letters, such as the dotless i, as ASCII.
        self._composes = False
        return f"(?-i:{source})"

    def _phrase(self, literals: list[Token], *, is_repeated: bool) -> str:
        """Literal characters in a row. A repeat that follows them applies to the last letter only."""
        text = "".join(token.character for token in literals)
        # Whoever writes an escape means that very character.
        escaped = {token.character for token in literals if token.source[-1] != token.character}
        doubtful = incidental(text) - escaped if self._forbids else frozenset()
        self._named.update(TYPOGRAPHIC.intersection(text) - doubtful)
        parts = [text]
        if is_repeated:
            last = len(text) - 1
            while last and combining(text[last]) and text[last] not in escaped:
                last -= 1
            parts = [text[:last], text[last:]]
        return "".join(self._literal(part, doubtful, literals[0].folds_case) for part in parts if part)

    def _literal(self, text: str, doubtful: frozenset[str], folds_case: bool) -> str:
        named = self._named.intersection(text)
        if combining(text[0]) or any(map(is_lost_by_composing, named)):
            self._composes = False
        pieces = []
        for is_punctuation, characters in groupby(text, key=lambda each: each in VARIANTS or each in PLAIN):
            if is_punctuation:
                pieces += [_punctuation(character, doubtful) for character in characters]
            else:
                pieces.append(_letters("".join(characters), folds_case))
        return f"(?:{''.join(pieces)})"


def _letters(written: str, folds_case: bool) -> str:
    # The decomposed spelling is for when another part of the pattern keeps the text from being composed.
    spellings = [normalize("NFD", written), Folding().apply(written)]
    if not folds_case:
        return _one_of(map(re.escape, spellings))
    # A few Greek letters compose in another way as capitals.
    if not is_normalized("NFC", capitals := spellings[-1].upper()):
        spellings.append(normalize("NFC", capitals))
    return _one_of(map(_caseless, spellings))


def _one_of(sources: Iterable[str]) -> str:
    """The group is atomic, since several spellings can match one text and would each be tried in a repeat."""
    distinct = list(dict.fromkeys(sources))
    return distinct[0] if len(distinct) == 1 else f"(?>{'|'.join(distinct)})"


def _punctuation(character: str, doubtful: frozenset[str]) -> str:
    if character in PLAIN and character not in doubtful:
        return re.escape(character)
    plain = PLAIN.get(character, character)
    if not plain:
        return f"{character}?"
    # The variants are listed because the text keeps those that another part of the pattern names.
    variants = "".join(variant for variant in VARIANTS[plain] if variant not in LONG_DASHES)
    return f"[{re.escape(plain)}{variants}]"


def _caseless(letters: str) -> str:
    """Full case folding is for literal text only. In a class, it would make a sharp s match any "ss"."""
    whole = _fully_folded(letters.replace("\u0130", "i"))
    if not _CAPITAL_I.search(letters):
        return whole
    pieces = [
        _CAPITAL_I_CLASSES.get(part) or _fully_folded(part) for part in _CAPITAL_I.split(letters) if part
    ]
    return _one_of(["".join(pieces), whole])


def _fully_folded(letters: str) -> str:
    return f"(?f:{re.escape(letters.casefold())})"
