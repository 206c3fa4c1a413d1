"""The characters that stand for a plain one, or for nothing."""

import re
import string
import unicodedata


def _between(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


SINGLE_QUOTES = "\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u00b4\u02b9\u02bb\u02bc\uff07"
DOUBLE_QUOTES = "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\u02ba\uff02"
SPACES = "\u00a0\u1680" + _between(0x2000, 0x200A) + "\u202f\u205f\u3000"
HYPHENS = "\u2010\u2011\u2012\u2013\u2043\u2212\u058a\u05be\ufe63\uff0d"
# These more often stand between two clauses than inside a word.
LONG_DASHES = "\u2014\u2015\ufe58"
VARIATION_SELECTORS = _between(0xFE00, 0xFE0F) + _between(0xE0100, 0xE01EF)
INVISIBLE = (
    VARIATION_SELECTORS
    + "\u00ad\u034f\u061c\ufeff"  # Soft hyphen, grapheme joiner, Arabic letter mark and byte order mark.
    + "\u115f\u1160\u3164\uffa0\u17b4\u17b5"  # Hangul and Khmer fillers.
    + _between(0x180B, 0x180F)  # Mongolian selectors.
    + _between(0x200B, 0x200F)  # Zero-width space, joiners and direction marks.
    + _between(0x202A, 0x202E)  # Direction overrides.
    + _between(0x2060, 0x206F)  # Word joiner, invisible operators and direction isolates.
    + _between(0xFFF9, 0xFFFB)  # Annotation anchors.
    + _between(0x1BCA0, 0x1BCA3)  # Shorthand controls.
    + _between(0x1D173, 0x1D17A)  # Musical controls.
    + _between(0xE0000, 0xE007F)  # Tags.
)

# Each plain character, with the typographic ones that stand for it.
VARIANTS = {"'": SINGLE_QUOTES, '"': DOUBLE_QUOTES, " ": SPACES, "-": HYPHENS + LONG_DASHES, "": INVISIBLE}
PLAIN = {variant: plain for plain, variants in VARIANTS.items() for variant in variants}
TYPOGRAPHIC = frozenset(PLAIN)
_VISIBLE = TYPOGRAPHIC.difference(INVISIBLE)

# A wide range keeps the search quick. PLAIN decides about each character that it finds.
_CANDIDATE = re.compile(
    "[" + "".join(variant for variant in PLAIN if variant <= "\uffff") + "\U0001bca0-\U000e01ef]"
)


def plain_text(text: str, kept: frozenset[str] = frozenset()) -> str:
    """Replace each typographic character with the plain one, except for those that are kept."""
    if text.isascii():
        return text
    for variant in TYPOGRAPHIC.intersection(_CANDIDATE.findall(text)) - kept:
        text = text.replace(variant, PLAIN[variant])
    return text


def visible_text(text: str) -> str:
    """Remove the invisible characters, and change nothing else."""
    return plain_text(text, _VISIBLE)


def trimmed(text: str) -> str:
    """Remove white space and invisible characters from both ends."""
    return text.strip(string.whitespace + SPACES + INVISIBLE)


def incidental(text: str) -> frozenset[str]:
    """The typographic characters of a check's text that its author may not have chosen.

    Editors curl the quotes in a phrase by themselves, and keyboards add a variation selector to an emoji.
    """
    others = [character for character in text if character not in TYPOGRAPHIC]
    doubtful = VARIATION_SELECTORS if others else ""
    if any(character.isalnum() for character in others):
        doubtful += SINGLE_QUOTES + DOUBLE_QUOTES
    return frozenset(text).intersection(doubtful)


def is_lost_by_composing(character: str) -> bool:
    """Whether NFC may merge the character into the one before it, or replace it."""
    return bool(unicodedata.combining(character)) or not unicodedata.is_normalized("NFC", character)
