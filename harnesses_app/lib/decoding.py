"""The one way that a user's text file becomes a string."""

import codecs
from dataclasses import dataclass

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Decoded:
    text: str
    is_guess: bool = False


def decode_text(raw: bytes) -> Decoded:
    """UTF-8, or what a byte-order mark says, or failing those Windows-1252. Raises ValueError."""
    marked = next((encoding for mark, encoding in _MARKS if raw.startswith(mark)), None)
    is_guess = False
    try:
        text = raw.decode(marked or "utf-8")
    except UnicodeDecodeError:
        if marked or raw.startswith(codecs.BOM_UTF8):
            raise ValueError("is not in the encoding that its byte-order mark names") from None
        text, is_guess = raw.decode("cp1252", "replace"), True
    if "\0" in text:
        raise ValueError("is not text, or is UTF-16 without a byte-order mark")
    # Old DOS editors end a file with Ctrl-Z.
    return Decoded(text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n"), is_guess)
