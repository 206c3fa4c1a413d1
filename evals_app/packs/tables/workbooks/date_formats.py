"""The text that a spreadsheet program shows for a date, a time or a duration."""

import re
from datetime import datetime, timedelta
from itertools import pairwise

from openpyxl.utils.datetime import WINDOWS_EPOCH

from evals_app.packs.tables.workbooks.format_codes import Section, UnknownFormat, UnreadableCell

_PART = re.compile(r"y+|m+|d+|h+|s+|\[(h+|m+|s+)\]")
_ENGLISH = re.compile(r"|en(-.*)?|[0-9a-f]*09")
# Digits before the last four of a locale name a calendar or other numerals. 0 and 1 are the ordinary ones.
_OTHER_CALENDAR = re.compile(r"(?!0*1?.{4}$)[0-9a-f]{5,}")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_DAY_MS = 86_400_000
# Excel counts a 29 February 1900 that never was. This is its number.
_FALSE_LEAP_DAY = 60
# The names in `calendar` follow the locale of the process, which would change a pack's digest.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def is_date_format(section: Section) -> bool:
    return any(_PART.fullmatch(symbol) for symbol in section.symbols)


def shown_date(days: float, section: Section, epoch: datetime) -> str:
    """Format the moment that is `days` after `epoch`. Raises UnreadableCell."""
    symbols = section.symbols
    _check_is_known(section)
    decimals = min(symbols.count("0"), 3)
    moment, elapsed = _moment(days, epoch, decimals)
    has_half_days = "am/pm" in symbols or "a/p" in symbols
    minute_places = _minute_places(symbols)
    fraction = iter(f"{moment.microsecond:06}")
    texts = []
    for index, token in enumerate(section.tokens):
        symbol = token.symbol
        if symbol.startswith("["):
            count = elapsed // timedelta(seconds=_SECONDS_IN[symbol[1]])
            texts.append(str(count).zfill(len(symbol) - 2))
        elif symbol in ("am/pm", "a/p"):
            texts.append(token.text.split("/")[moment.hour // 12])
        elif symbol == "0":
            texts.append(next(fraction, "0"))
        elif index in minute_places:
            texts.append(str(moment.minute).zfill(len(symbol)))
        elif _PART.fullmatch(symbol):
            texts.append(_part(moment, symbol, has_half_days=has_half_days))
        else:
            texts.append(token.text)
    return "".join(texts)


def _check_is_known(section: Section) -> None:
    if _OTHER_CALENDAR.fullmatch(section.locale):
        raise UnknownFormat
    for symbol in section.symbols:
        is_name = symbol.startswith(("mmm", "ddd"))
        if is_name and not _ENGLISH.fullmatch(section.locale):
            raise UnknownFormat
        # These letters stand for the eras and weekdays of other calendars.
        is_special = symbol.startswith("[") or symbol in ("a", "b", "e", "g")
        if is_special and not _PART.fullmatch(symbol):
            raise UnknownFormat


def _moment(days: float, epoch: datetime, decimals: int) -> tuple[datetime, timedelta]:
    """Return the date and the duration that a number stands for, with `decimals` digits of a second."""
    try:
        if days < 0:
            raise OverflowError
        elapsed = timedelta(milliseconds=round(round(days * _DAY_MS), decimals - 3))
        is_before_leap_day = epoch == WINDOWS_EPOCH and days < _FALSE_LEAP_DAY
        return epoch + elapsed + timedelta(days=is_before_leap_day), elapsed
    except OverflowError:
        advice = "Correct it, or give it another format."
        raise UnreadableCell(
            f"has the format of a date or time, but its number is out of range. {advice}"
        ) from None


def _minute_places(symbols: list[str]) -> set[int]:
    """Find where `m` is the minute, which is after an hour or before a second. Elsewhere it is the month."""
    places = [index for index, symbol in enumerate(symbols) if _PART.fullmatch(symbol)]
    minutes = set()
    for first, second in pairwise(places):
        if "h" in symbols[first] and symbols[second] in ("m", "mm"):
            minutes.add(second)
        if symbols[first] in ("m", "mm") and "s" in symbols[second]:
            minutes.add(first)
    return minutes


def _part(moment: datetime, symbol: str, *, has_half_days: bool) -> str:
    letter, length = symbol[0], len(symbol)
    if letter == "y":
        return str(moment.year) if length > 2 else str(moment.year)[-2:]
    if letter in "md" and length > 2:
        name = _MONTHS[moment.month - 1] if letter == "m" else _DAYS[moment.weekday()]
        if symbol == "mmmmm":
            return name[0]
        return name[:3] if length == 3 else name
    hour = moment.hour
    if has_half_days:
        hour = hour % 12 or 12
    number = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}[letter]
    return str(number).zfill(min(length, 2))
