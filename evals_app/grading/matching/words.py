"""Whether a match begins and ends where words and numbers do."""

import re
import unicodedata

from evals_app.grading.matching.characters import visible_text
from evals_app.grading.matching.folding import Span

_CONTEXT = 40
_DECIMAL_MARK = r"[.,\u066b\u066c]"
_GROUP_MARK = r"['\u2019\u00a0\u2009\u202f]"
_SIGN = r"(?<![\w)%-])[-\u2010\u2011\u2013\u2212]"
_NUMBER = re.compile(rf"(?:{_SIGN})?(?:(?<![\w.)])\.)?\d+(?:{_DECIMAL_MARK}\d+|{_GROUP_MARK}\d{{3}}(?!\d))*")
# How the Unicode names of letters begin, in scripts that put no space after a word. Korean joins particles to it.
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "BOPOMOFO", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)


def splits_a_word(text: str, position: int) -> bool:
    """Whether one word goes on across this position of a folded text."""
    if not 0 < position < len(text):
        return False
    before, after = text[position - 1], text[position]
    if not _is_in_word(before):
        return False
    if _is_mark(after) or (before.isdecimal() and after.isdecimal()):
        return True
    # Other apostrophes end a word, as in "Ann's", but "can't" must not count as "can".
    if text[position - 1 : position + 2].lower() == "n't":
        return True
    return after.isalnum() and not (_is_unspaced(before) or _is_unspaced(after))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_in_word(character: str) -> bool:
    return character.isalnum() or _is_mark(character)


def _is_unspaced(character: str) -> bool:
    return not character.isascii() and unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def splits_a_number(span: Span, text: str, *, forbids: bool) -> bool:
    """Whether the span is only a part of a number. For a check that forbids, 1,2 may be a list of two."""
    if not any(character.isdecimal() for character in text[span[0] : span[1]]):
        return False
    number = number_cut_by(span, text)
    if number is None:
        return False
    may_be_list = re.search(r",(?!\d{3}(?!\d))", number) is not None
    return not (forbids and may_be_list)


def number_cut_by(span: Span, text: str) -> str | None:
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
