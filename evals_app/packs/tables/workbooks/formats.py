"""The text that a spreadsheet program shows for a value. A format that is not understood is refused."""

import math
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal

from evals_app.packs.tables.workbooks.date_formats import is_date_format, shown_date
from evals_app.packs.tables.workbooks.format_codes import (
    Section,
    Token,
    UnknownFormat,
    UnreadableCell,
    sections_of,
)

# Spreadsheets keep this many digits of a number. Any further ones are noise.
_PRECISION = 15
# They show about this many of a fraction that has no format.
_SHOWN_DIGITS = 10
_MAX_DECIMALS = 30
# What each placeholder shows where the number has no digit for it.
_PADDING = {"0": "0", "#": "", "?": ""}
_EXPONENTS = ("e+", "e-")


def shown_text(text: str, code: str | None) -> str:
    if not text or not code or "@" not in code:
        return text
    section = sections_of(code)[-1]
    if "@" not in section.symbols:
        return text
    if section.symbols.count("@") > 1:
        raise UnknownFormat
    return "".join(text if token.symbol == "@" else token.text for token in section.tokens)


def shown_number(value: float, code: str | None, epoch: datetime) -> str:
    """Format a number, which may stand for a date counted in days from `epoch`. Raises UnreadableCell."""
    if code is None or not math.isfinite(value):
        raise UnknownFormat
    section, sign = _section_for(value, code)
    if is_date_format(section):
        return shown_date(value, section, epoch)
    number = Decimal(f"{abs(value):.{_PRECISION}g}")
    symbols = section.symbols
    if "/" in symbols and "?" in symbols:
        raise UnknownFormat
    if any(symbol in _EXPONENTS for symbol in symbols):
        return sign + _scientific(number, section.tokens)
    if number >= 10**_PRECISION:
        advice = "Format the cell as text, and type the number again."
        raise UnreadableCell(f"has more than the {_PRECISION} digits that a spreadsheet keeps. {advice}")
    if "general" in symbols or "@" in symbols:
        digits = f"{_without_noise(number):f}"
        texts = [digits if token.symbol in ("general", "@") else token.text for token in section.tokens]
        return sign + "".join(texts)
    text = _fixed(number, section.tokens).strip()
    # A negative number that is rounded to zero is shown without its sign.
    has_digit = any(digit in text for digit in "123456789")
    return sign + text if has_digit else text


def _without_noise(number: Decimal) -> Decimal:
    """Round a result such as 0.0999999999999943, from 100.1 - 100, which a spreadsheet shows as 0.1."""
    shown = Decimal(f"{number:.{_SHOWN_DIGITS}g}").normalize()
    uses_all_digits = len(number.as_tuple().digits) >= _PRECISION - 1
    becomes_short = len(shown.as_tuple().digits) <= _SHOWN_DIGITS - 3
    return shown if uses_all_digits and becomes_short and number < 10**_SHOWN_DIGITS else number


def _section_for(value: float, code: str) -> tuple[Section, str]:
    """Choose the section of a code that applies to a number, and the sign to put before its result."""
    sections = sections_of(code)
    if len(sections) > 1 and "@" in sections[-1].symbols:
        sections = sections[:-1]
    for section in sections:
        # Brackets that are left hold a condition, or ask for other digits than 0 to 9.
        if any(symbol.startswith("[") for symbol in section.symbols) and not is_date_format(section):
            raise UnknownFormat
    if value < 0 and len(sections) > 1:
        return sections[1], ""
    if value == 0 and len(sections) > 2:
        return sections[2], ""
    return sections[0], "-" if value < 0 else ""


def _scientific(number: Decimal, tokens: list[Token]) -> str:
    split = next(index for index, token in enumerate(tokens) if token.symbol in _EXPONENTS)
    mantissa, marker, power = tokens[:split], tokens[split], tokens[split + 1 :]
    whole, fraction = _around_point(mantissa)
    if _placeholders(whole) != 1:
        raise UnknownFormat
    exponent = number.adjusted()
    if _rounded(number.scaleb(-exponent), _placeholders(fraction)) >= 10:
        exponent += 1
    sign = "-" if exponent < 0 else marker.text[1].replace("-", "")
    return (
        _fixed(number.scaleb(-exponent), mantissa)
        + marker.text[0]
        + sign
        + _fixed(Decimal(abs(exponent)), power)
    )


def _fixed(number: Decimal, tokens: list[Token]) -> str:
    symbols = [token.symbol for token in tokens]
    places = [index for index, symbol in enumerate(symbols) if symbol in _PADDING]
    if not places:
        return "".join(token.text for token in tokens)
    is_grouped = "," in symbols[places[0] : places[-1]]
    # Each percent sign multiplies by 100, and each comma after the digits divides by 1,000.
    number = number.scaleb(2 * symbols.count("%") - 3 * symbols[places[-1] :].count(","))
    whole, fraction = _around_point([token for token in tokens if token.symbol != ","])
    whole_digits, _, fraction_digits = f"{_rounded(number, _placeholders(fraction)):f}".partition(".")
    text = _whole_part(whole_digits.lstrip("0"), whole, is_grouped=is_grouped)
    return text + _fraction_part(fraction_digits.rstrip("0"), fraction)


def _around_point(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """Split tokens before the decimal point."""
    point = next((index for index, token in enumerate(tokens) if token.symbol == "."), len(tokens))
    return tokens[:point], tokens[point:]


def _placeholders(tokens: list[Token]) -> int:
    return sum(token.symbol in _PADDING for token in tokens)


def _rounded(number: Decimal, decimals: int) -> Decimal:
    if decimals > _MAX_DECIMALS:
        raise UnknownFormat
    return number.scaleb(decimals).to_integral_value(ROUND_HALF_UP).scaleb(-decimals)


def _whole_part(digits: str, tokens: list[Token], *, is_grouped: bool) -> str:
    """Fill placeholders from the right. The first one takes all the digits that are left."""
    texts = [token.text for token in tokens]
    places = [index for index, token in enumerate(tokens) if token.symbol in _PADDING]
    if not places:
        return "".join(texts) + digits
    for index in reversed(places):
        taken = digits if index == places[0] else digits[-1:]
        digits = digits.removesuffix(taken)
        texts[index] = taken or _PADDING[tokens[index].symbol]
    if is_grouped:
        padded = "".join(texts[places[0] : places[-1] + 1])
        groups = [padded[max(end - 3, 0) : end] for end in range(len(padded), 0, -3)]
        texts[places[0] : places[-1] + 1] = [",".join(reversed(groups))]
    return "".join(texts)


def _fraction_part(digits: str, tokens: list[Token]) -> str:
    remaining = iter(digits)
    texts = []
    for token in tokens:
        if token.symbol in _PADDING:
            texts.append(next(remaining, _PADDING[token.symbol]))
        else:
            texts.append(token.text)
    return "".join(texts)
