"""Why a check's code gave no verdict."""

import os
import re

from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import clip, well_formed

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW", re.IGNORECASE)
# Shorter values are ports and switches, and masking them would garble a message.
_SHORTEST_MASKED_VALUE = 8


class CodeError(Exception):
    """The message continues a sentence that starts with the check's name, as in "raised KeyError"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def storable(text: str, limit: int = 500) -> str:
    """Shorten what a check said to one line, and mask the keys that it may have read from its environment."""
    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_MASKED_VALUE
    ]
    masked = Masker(secrets).text(well_formed(text))
    return clip(" ".join(masked.replace("\0", "").split()), limit)


def with_place(message: str, place: str) -> str:
    return f"{message} ({place})" if place else message
