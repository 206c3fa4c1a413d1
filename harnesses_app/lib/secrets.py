"""Keeping secret values out of what is stored and shown."""

import json
from collections.abc import Iterable
from typing import Any

from harnesses_app.lib.text import map_strings

MASK = "[secret]"
# Masking anything shorter would blot out ordinary words.
SHORTEST_SECRET = 4
# These hold identifiers of our own, which readers depend on.
_STRUCTURE = ("type", "role", "status", "id", "tool_call_id", "turn_id", "input_message_id", "session_id")


class Masker:
    """Replaces known secret values with MASK, in text and in JSON."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self._forms: list[str] = []
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        if len(value) < SHORTEST_SECRET or value in self.values:
            return
        self.values.append(value)
        # A tool result is JSON text, and may be quoted in another one.
        forms = {value}
        for _ in range(2):
            forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
        self._forms = sorted({*self._forms, *forms}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def unfinished(self, text: str) -> str:
        """Mask text that is still being streamed, and drop an ending that could be the start of a secret."""
        text = self.text(text)
        held_back = 0
        for form in self._forms:
            for length in range(1, min(len(form), len(text) + 1)):
                if text.endswith(form[:length]):
                    held_back = max(held_back, length)
        return text[: len(text) - held_back]

    def json(self, value: Any) -> Any:
        """Mask the strings in an event's data, apart from Tackroom's own identifiers."""
        if not self._forms:
            return value
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        if not isinstance(value, dict):
            return self.text(value) if isinstance(value, str) else value
        masked = {}
        for key, item in value.items():
            if key in _STRUCTURE:
                masked[key] = item
            elif key == "arguments":
                # The model chose these keys, so one named "id" or "type" is not ours.
                masked[key] = map_strings(item, self.text)
            else:
                masked[key] = self.json(item)
        return masked
