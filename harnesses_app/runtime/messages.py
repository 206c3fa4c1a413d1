"""Messages and tool calls in Tackroom's own form. Each provider translates them to and from its protocol."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json, estimate_tokens, parse_reply_json

Role = Literal["user", "agent", "tool_result", "system"]
FRAMING_TOKENS = 12
IMAGE_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    # What the model wrote, when that was not a JSON object.
    malformed: str | None = None

    @classmethod
    def from_wire(cls, call_id: Any, name: Any, arguments: Any) -> "ToolCall":
        """Build a call from the fields of a provider's reply, any of which may be missing or malformed."""
        call_id, name = str(call_id or new_id("call")), str(name or "unnamed")
        if isinstance(arguments, dict):
            return cls(call_id, name, arguments)
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        if arguments is None or not written.strip():
            return cls(call_id, name, {})
        try:
            parsed = parse_reply_json(written)
        except ValueError:
            parsed = None
        if isinstance(parsed, dict):
            return cls(call_id, name, parsed)
        # Servers validate the history, so the replayed call has to hold an object.
        return cls(call_id, name, {"invalid_arguments": written}, malformed=written)

    def as_json(self) -> Json:
        return {"id": self.id, "name": self.name, "arguments": self.arguments}


@dataclass(frozen=True, slots=True)
class NativeItems:
    """A reply as its provider wrote it. Signatures and encrypted reasoning must go back untouched."""

    model: str
    items: list[Json]
    # Their size, where the provider said it. Encrypted text is no guide.
    tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Image:
    """An image in a message, as a URL that the provider fetches or as a `data:` URL."""

    url: str

    @classmethod
    def inline(cls, media_type: str, base64: str) -> "Image":
        return cls(f"data:{media_type};base64,{base64}")

    def as_json(self) -> Json:
        if not self.url.startswith("data:"):
            return {"type": "image", "url": self.url}
        media_type, _, base64 = self.url.removeprefix("data:").partition(";base64,")
        return {"type": "image", "base64": base64, "media_type": media_type}


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    # For a tool result: the call that it answers.
    answers: ToolCall | None = None
    is_error: bool = False
    native: NativeItems | None = None
    images: tuple[Image, ...] = ()
    created_at: str | None = None

    def native_items(self, model: str) -> list[Json] | None:
        """The message as its provider wrote it, if it came from this model."""
        return self.native.items if self.native and self.native.model == model else None

    @property
    def tokens(self) -> int:
        """An estimate of the message's size in tokens, which errs on the high side."""
        if self.native and self.native.tokens:
            return self.native.tokens
        calls = "".join(json.dumps(call.as_json()) for call in self.tool_calls)
        framing = FRAMING_TOKENS * (1 + len(self.tool_calls) + bool(self.answers))
        return estimate_tokens(self.text + calls) + framing + IMAGE_TOKENS * len(self.images)
