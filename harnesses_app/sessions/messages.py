"""What a client sends into a session."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from harnesses_app.definitions.fields import Input, Locale, Prompt, Reference
from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message


class Part(Input):
    type: Literal["text", "image"]
    text: Prompt = ""
    url: str | None = Field(None, pattern=r"^(https?://|data:image/\w+;base64,)")
    base64: str | None = Field(None, pattern=r"^[A-Za-z0-9+/]+={0,2}$")
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"] = "image/png"

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not (self.text.strip() if self.type == "text" else self.url or self.base64):
            raise ValueError(
                "needs text that is not blank" if self.type == "text" else "needs a url or base64"
            )
        return self


class UserMessage(Input):
    role: Literal["user"] = "user"
    content: list[Part] = Field(min_length=1, max_length=100)

    def plain(self) -> Message:
        text = "\n\n".join(part.text for part in self.content if part.type == "text")
        parts = [part for part in self.content if part.type == "image"]
        images = [Image(p.url) if p.url else Image.inline(p.media_type, p.base64 or "") for p in parts]
        return Message("user", text, images=tuple(images))


class Reasoning(Input):
    effort: Annotated[str, Field(pattern=r"^[a-z]{1,16}$")] | None = None


class Controls(Input):
    model_id: Reference | None = None
    locale: Locale | None = None
    reasoning: Reasoning | None = None
    hints: Json | None = None


class NewMessage(Input):
    message: UserMessage
    controls: Controls = Field(default_factory=Controls)

    @classmethod
    def saying(cls, text: str) -> Json:
        return {"message": {"content": [{"type": "text", "text": text}]}}


class ToolResult(Input):
    tool_call_id: str
    result: Any = None
    error: str | None = None


class ToolResults(Input):
    tool_results: list[ToolResult] = Field(min_length=1, max_length=1000)
