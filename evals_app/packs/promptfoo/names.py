"""Names for the files, agents, cases and inputs that an import writes."""

import re
import unicodedata
from collections.abc import Iterable

from harnesses_app.lib.names import with_printable_characters


def slug(text: str, length: int = 40, *, is_ascii: bool = True) -> str:
    """The first words of a text in lower case, joined by underscores. It may be empty."""
    text = unicodedata.normalize("NFKD" if is_ascii else "NFC", with_printable_characters(text[:500]).lower())
    if is_ascii:
        text = "".join(character for character in text if not unicodedata.combining(character))
    words = re.findall(r"[^\W_]+", text, re.ASCII if is_ascii else 0)
    joined = "_".join(words)
    if len(joined) <= length:
        return joined
    return joined[: length + 1].rpartition("_")[0] or joined[:length]


class UniqueNames:
    """Adds a number to a name that has been given out before."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(reserved, 1)

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return name
