"""Finding the numbers in a text, and what each is worth."""

import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from evals_app.grading import number_patterns as patterns
from evals_app.grading.matching.characters import LONG_DASHES
from evals_app.grading.matching.folding import Folding, Span, folded_text
from evals_app.grading.number_patterns import Match, compiled

# Longer numbers are not read, because exact arithmetic on them can take minutes.
MAX_LENGTH = 500
_MAX_EXPONENT_DIGITS = 3
# A long dash stands between clauses, so it must not become a minus sign.
_FOLDING = Folding(kept=frozenset(LONG_DASHES))
# Arabic and full-width marks. Each becomes one character, so that positions stay the same.
_MARKS = str.maketrans("\u066b\u066c\uff0e\uff0f\u2044", ".'.//")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SCALES = {
    "hundred": 2,
    "thousand": 3,
    "k": 3,
    "million": 6,
    "m": 6,
    "billion": 9,
    "b": 9,
    "bn": 9,
    "trillion": 12,
}


class Number(NamedTuple):
    span: Span
    # None if the text is not clearly one amount, as a range or a time of day is not.
    value: Fraction | None
    # The amounts that such a text may stand for.
    guesses: tuple[Fraction, ...] = ()

    @property
    def readings(self) -> tuple[Fraction, ...]:
        return self.guesses if self.value is None else (self.value,)


class NumberReader:
    """The numbers of one text. Dates and the digits of ids are not among them."""

    def __init__(self, text: str, *, decimal_comma: bool = False) -> None:
        self._folded = folded_text(text, _FOLDING)
        self._text = self._folded.text.translate(_MARKS)
        self._decimal_comma = decimal_comma

    def written_span(self, number: Number) -> Span:
        """Where a number stands in the text as it was given, with its invisible characters."""
        return self._folded.original_span(*number.span)

    def __iter__(self) -> Iterator[Number]:
        previous = None
        for number in self._single_numbers():
            if previous and self._form_a_range(previous, number):
                ends = previous.readings[:1] + number.readings
                previous = Number((previous.span[0], number.span[1]), None, ends)
                continue
            if previous:
                yield previous
            previous = number
        if previous:
            yield previous

    def _form_a_range(self, first: Number, second: Number) -> bool:
        if not compiled(patterns.RANGE_DASH).fullmatch(self._text, first.span[1], second.span[0]):
            return False
        return not compiled(patterns.REST_OF_CALCULATION).match(self._text, second.span[1])

    def _single_numbers(self) -> Iterator[Number]:
        for match in compiled(patterns.TOKEN).finditer(self._text):
            if match["skipped"]:
                continue
            if match["digits"] and compiled(patterns.LIST).fullmatch(match["digits"]):
                yield from self._list_items(match)
            else:
                yield self._number(match)

    def _list_items(self, match: Match) -> Iterator[Number]:
        start = match.start("digits")
        sign = -1 if match["minus"] else 1
        for item in match["digits"].split(","):
            amount = _plain_amount(item)
            yield Number((start, start + len(item)), None if amount is None else sign * amount)
            start, sign = start + len(item) + 1, 1

    def _number(self, match: Match) -> Number:
        if len(match[0]) > MAX_LENGTH:
            return Number(match.span(), None)
        sign = -1 if match["minus"] else 1
        amount = self._amount(match)
        exponent = _exponent(match)
        if amount is not None and exponent is not None and not (match["operator"] or match["more"]):
            return Number(match.span(), sign * amount * Fraction(10) ** exponent)
        digits = match["digits"] or ""
        guesses = [_decimal(digits, decimal_comma=not self._decimal_comma)]
        guesses += map(_plain_amount, digits.split(","))
        return Number(match.span(), None, tuple(sign * guess for guess in guesses if guess is not None))

    def _amount(self, match: Match) -> Fraction | None:
        """The worth of a match, before its sign and its power of ten."""
        whole = int(match["whole"] or 0)
        if match["glyph"]:
            numerator, denominator = unicodedata.normalize("NFKD", match["glyph"]).split("\u2044")
            return whole + Fraction(int(numerator), int(denominator))
        if not match["denominator"]:
            return _decimal(match["digits"], decimal_comma=self._decimal_comma)
        above = _decimal(match["numerator"].lstrip("-"), decimal_comma=self._decimal_comma)
        below = _decimal(match["denominator"], decimal_comma=self._decimal_comma)
        if above is None or not below:
            return None
        if match["numerator"].startswith("-"):
            above = -above
        return whole + above / below


def _decimal(digits: str, *, decimal_comma: bool) -> Fraction | None:
    """The amount that digits and their separators stand for, or None if the separators make no sense."""
    digits = compiled(patterns.LATEX_SPACE).sub("'", digits)
    digits = digits.replace("{,}", ",").replace(",\\!", ",")
    if decimal_comma:
        swapped = digits.translate(str.maketrans(",.", ".,"))
        if compiled(patterns.DECIMAL).fullmatch(swapped):
            digits = swapped
        elif "," in digits:
            return None
    if not compiled(patterns.DECIMAL).fullmatch(digits):
        return None
    return _plain_amount(compiled("[,' _]").sub("", digits))


def _plain_amount(digits: str) -> Fraction | None:
    whole, _, decimals = digits.partition(".")
    if len(digits) > MAX_LENGTH or not (whole + decimals).isdecimal():
        return None
    return Fraction(int(whole + decimals), 10 ** len(decimals))


def _exponent(match: Match) -> int | None:
    """The power of ten that multiplies a match, or None if that is too large."""
    written = (match["exponent"] or "0").translate(_SUPERSCRIPTS)
    if len(written.lstrip("+-")) > _MAX_EXPONENT_DIGITS:
        return None
    scale = (match["scale"] or "").casefold()
    return int(written) + _SCALES.get(scale, 0)
