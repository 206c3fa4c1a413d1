"""Turning the result of an MCP tool into the text and images that a model can read."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcp import types

from harnesses_app.lib.text import counted, parse_json
from harnesses_app.runtime.images import MAX_IMAGE_BYTES, image_type
from harnesses_app.runtime.messages import Image
from harnesses_app.runtime.tools import ToolOutput

MAX_IMAGES = 20


def tool_output(result: types.CallToolResult) -> ToolOutput:
    """Every part of the result is either shown, or named in a note. The text is never empty."""
    parts = _Parts()
    for block in result.content:
        parts.add(block)
    structured = result.structured_content
    if structured is not None and not _is_repeated_in(parts.texts, structured):
        parts.texts.append(json.dumps(structured, ensure_ascii=False))
    text = "\n".join(parts.texts)
    if not text.strip():
        text = _text_for_blank_result(result.is_error, len(parts.images))
    return ToolOutput(text, tuple(parts.images))


@dataclass
class _Parts:
    texts: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)

    def add(self, block: types.ContentBlock) -> None:
        if isinstance(block, types.TextContent):
            self.texts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            self.texts.append(_link_text(block))
        elif isinstance(block, types.ImageContent | types.AudioContent):
            self._add_encoded(block.data, f"{block.type} ({block.mime_type})")
        elif isinstance(block.resource, types.TextResourceContents):
            self.texts.append(block.resource.text)
        else:
            media_type = block.resource.mime_type or "unknown type"
            self._add_encoded(block.resource.blob, f"resource {block.resource.uri} ({media_type})")

    def _add_encoded(self, encoded: str, label: str) -> None:
        try:
            content = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            self.texts.append(f"[Not shown: {label}, which is not valid base64.]")
            return
        # The bytes decide, since a provider refuses the whole request over one mislabelled image.
        media_type = image_type(content)
        if media_type and len(content) <= MAX_IMAGE_BYTES and len(self.images) < MAX_IMAGES:
            self.images.append(Image.inline(media_type, base64.b64encode(content).decode()))
        elif not media_type and _is_text(content):
            self.texts.append(f"[The {label}, as text:]\n{content.decode()}")
        else:
            self.texts.append(f"[Not shown: {label}, {counted(len(content), 'byte')}.]")


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return b"\0" not in content


def _link_text(link: types.ResourceLink) -> str:
    facts = [link.title or link.name, link.mime_type, link.description]
    return f"[Link to the resource {link.uri}: {', '.join(filter(None, facts))}]"


def _is_repeated_in(texts: list[str], structured: Any) -> bool:
    """Whether the texts hold the structured content already, as the protocol recommends."""
    values = [structured]
    # The official SDK puts a value that is not an object under "result", and gives each item of a list a text.
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        wrapped = structured["result"]
        values.append(wrapped)
        if texts and isinstance(wrapped, list) and len(wrapped) == len(texts):
            pairs = zip(texts, wrapped, strict=True)
            if all(_is_text_of(text, item) for text, item in pairs):
                return True
    return any(_is_text_of(text, value) for text in texts for value in values)


def _is_text_of(text: str, value: Any) -> bool:
    if text == value:
        return True
    with suppress(ValueError):
        return bool(parse_json(text) == value)
    return False


def _text_for_blank_result(is_error: bool, image_count: int) -> str:
    if is_error:
        return "The tool failed, and gave no reason."
    if image_count:
        return f"The tool returned {counted(image_count, 'image')}."
    return "The tool returned nothing."
