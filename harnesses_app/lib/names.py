"""Which characters a name may hold, in any script."""

import re

# `str.isprintable` refuses these, though people need them to write ordinary words and emoji.
_NEEDED_IN_WRITING = re.compile(
    "["
    "\u200c\u200d"  # The non-joiner and the joiner, as in Persian, Indic scripts and joined emoji.
    "\u200e\u200f\u061c"  # The direction marks of Hebrew and Arabic.
    "\u180e"  # The Mongolian vowel separator.
    "\u00a0\u202f\u3000"  # The no-break spaces of French, and the wide space of Chinese and Japanese.
    "\U000e0020-\U000e007f"  # The tags that spell a region's flag.
    "\U0001f000-\U0001faff"  # Emoji, which may be newer than this Python.
    "]"
)
_FIRST_EMOJI, _LAST_EMOJI = "\U0001f000", "\U0001faff"


def is_printable(text: str) -> bool:
    """Whether text can serve as a name. Line breaks, controls and needless invisible characters cannot."""
    return first_unprintable(text) is None


def first_unprintable(text: str) -> str | None:
    """The first character that keeps text from serving as a name, if there is one."""
    if text.isprintable():
        return None
    if all(map(_shows_nothing, text)):
        return next(character for character in text if not character.isprintable())
    return next((character for character in text if not _is_allowed(character)), None)


def with_printable_characters(text: str) -> str:
    """Replace each character that a name may not hold with a space."""
    return "".join(character if _is_allowed(character) else " " for character in text)


def _is_allowed(character: str) -> bool:
    return character.isprintable() or bool(_NEEDED_IN_WRITING.match(character))


def _shows_nothing(character: str) -> bool:
    is_visible = character.isprintable() or _FIRST_EMOJI <= character <= _LAST_EMOJI
    return character == " " or not is_visible
