"""Parsing the codes, such as `#,##0.00` or `d mmm yyyy`, that say how a cell shows its value."""

import re
from dataclasses import dataclass
from functools import lru_cache

from openpyxl.styles.numbers import BUILTIN_FORMATS

ISO_DATE = "yyyy-mm-dd"
BUILT_IN_CODES = {
    **BUILTIN_FORMATS,
    # These two follow the regional settings of whoever opens the file, so the file does not say how they look.
    14: ISO_DATE,
    22: f"{ISO_DATE} hh:mm",
    # openpyxl has these two with characters missing.
    44: r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)',
    47: "mm:ss.0",
}
# Excel itself allows no longer code.
_MAX_LENGTH = 255
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[-+]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_SYSTEM_CODES = {"f800": ISO_DATE, "x-sysdate": ISO_DATE, "f400": "hh:mm:ss", "x-systime": "hh:mm:ss"}


class UnreadableCell(Exception):
    """A cell has no text that can be trusted. The message continues the words "the cell A1"."""


class UnknownFormat(UnreadableCell):
    def __init__(self) -> None:
        super().__init__(
            "has a number format that cannot be read. Give it a simpler one, or type it as text."
        )


@dataclass(frozen=True, slots=True)
class Token:
    """Either a `symbol` in lower case, such as `0` or `yyyy`, or only a `text` that is shown as it is."""

    symbol: str
    text: str


@dataclass(frozen=True)
class Section:
    """One of the parts of a code, which are for positive numbers, negative numbers, zero and text."""

    tokens: list[Token]
    # The language and calendar that the code names, such as "409" or "en-us". It may be empty.
    locale: str

    @property
    def symbols(self) -> list[str]:
        return [token.symbol for token in self.tokens]


@lru_cache(maxsize=256)
def sections_of(code: str) -> list[Section]:
    if len(code) > _MAX_LENGTH:
        raise UnknownFormat
    parts: list[list[str]] = [[]]
    for written in _TOKEN.findall(code or "General"):
        if written == ";":
            parts.append([])
        else:
            parts[-1].append(written)
    return [_section(part) for part in parts]


def _section(part: list[str]) -> Section:
    tokens, locale = [], ""
    for written in part:
        if written.startswith("[$"):
            currency, _, locale = written[2:-1].partition("-")
            tokens.append(Token("", currency))
        elif written.startswith('"'):
            tokens.append(Token("", written[1:-1]))
        elif written.startswith("\\"):
            tokens.append(Token("", written[1:]))
        elif not (written.startswith(("_", "*")) or _COLOUR.fullmatch(written)):
            # What is passed over here only aligns or colours the value.
            tokens.append(Token(written.lower(), written))
    locale = locale.lower()
    if locale in _SYSTEM_CODES:
        return sections_of(_SYSTEM_CODES[locale])[0]
    return Section(tokens, locale)
