"""Turning edited text back into the bytes of a user's file."""

import codecs


def encode_like(earlier: bytes, text: str) -> bytes:
    """UTF-8, with the line ends and the byte-order mark of the earlier content, so that a diff shows only the edit."""
    if earlier.count(b"\r\n") * 2 > earlier.count(b"\n"):
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if earlier.startswith(codecs.BOM_UTF8) else "utf-8")
