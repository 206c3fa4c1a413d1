"""Turning the bytes of a user's text file into a string."""

from dataclasses import dataclass

from harnesses_app.lib.imports import deferred_imports
from harnesses_app.lib.text import with_line_feeds

# CSS selectors and statistical detection are most of the time that bs4 takes to import. Decoding uses neither.
with deferred_imports("soupsieve", "cchardet", "chardet", "charset_normalizer"):
    from bs4 import UnicodeDammit

# Windows-1252 leaves five bytes undefined. Palm OS's variant of it reads any byte, so no installed detector is ever
# asked to guess. It has the same characters, apart from Z with a caron, in both cases, and the single right guillemet.
_GUESSES = ["windows-1252", "palmos"]
# What editors save for a file with no text. UnicodeDammit would take the empty result for a failure.
_EMPTY_FILES = {b"", *("\ufeff".encode(f"utf-{form}") for form in ("8", "16le", "16be", "32le", "32be"))}


@dataclass(frozen=True)
class Decoded:
    text: str
    # True if the file is not Unicode, so that its encoding had to be guessed.
    is_guess: bool = False


def decode_text(raw: bytes) -> Decoded:
    """Read a file in the encoding that its byte-order mark names, else as UTF-8, else as Windows-1252.

    Every line end becomes a line feed. Raises ValueError if the file is binary or contradicts its mark.
    """
    if raw in _EMPTY_FILES:
        return Decoded("")
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", *_GUESSES])
    text = decoded.unicode_markup or ""
    if decoded.detector.sniffed_encoding not in (None, decoded.original_encoding):
        raise ValueError("is not in the encoding that its byte-order mark names")
    if "\0" in text:
        raise ValueError("is not text, or is UTF-16 without a byte-order mark")
    # Some tools write the mark twice, and old DOS editors end a file with Ctrl-Z.
    text = with_line_feeds(text.lstrip("\ufeff").rstrip("\x1a"))
    return Decoded(text, is_guess=decoded.original_encoding in _GUESSES)
