"""Turning the bytes of a user's text file into a string."""

import codecs
from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.imports import deferred_imports

# CSS selectors and statistical detection are most of the time that bs4 takes to import. Decoding uses neither.
with deferred_imports("soupsieve", "cchardet", "chardet", "charset_normalizer"):
    from bs4 import UnicodeDammit

# Python's Windows-1252 refuses five bytes. UnicodeDammit would then go on to whatever detector is installed,
# so one file could read differently on two machines. This codec reads those bytes as U+FFFD.
_WINDOWS_1252 = "windows_1252_with_replacement"
# What editors save for a file with no text. UnicodeDammit takes an empty result for a failure.
_EMPTY_FILES = (
    b"",
    codecs.BOM_UTF8,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
    codecs.BOM_UTF32_LE,
    codecs.BOM_UTF32_BE,
)


def _decode_windows_1252(raw: Any, errors: str = "strict") -> tuple[str, int]:
    return str(raw, "cp1252", "replace"), len(raw)


codecs.register({_WINDOWS_1252: codecs.CodecInfo(codecs.getencoder("cp1252"), _decode_windows_1252)}.get)


@dataclass(frozen=True)
class Decoded:
    text: str
    # True if the file is not Unicode, and was taken to be Windows-1252.
    is_guess: bool = False


def decode_text(raw: bytes) -> Decoded:
    """Read a file in the encoding that its byte-order mark names, else as UTF-8, else as Windows-1252.

    Every line end becomes a line feed. Raises ValueError if the file is binary or contradicts its mark.
    """
    if raw in _EMPTY_FILES:
        return Decoded("")
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", _WINDOWS_1252])
    if decoded.detector.sniffed_encoding not in (None, decoded.original_encoding):
        raise ValueError("is not in the encoding that its byte-order mark names")
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        raise ValueError("is not text, or is UTF-16 without a byte-order mark")
    # Some tools write the mark twice, and old DOS editors end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").rstrip("\x1a")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Decoded(text, is_guess=decoded.original_encoding == _WINDOWS_1252)
