"""The system prompt: one XML element per layer that has something to say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

# Prompts often hold markup of their own, so only the tags that shape this document are escaped.
_STRUCTURE = re.compile(
    r"<(?=/?(?:harness|agent|session|system-prompt|capability|agent-instructions)[\s>/])", re.IGNORECASE
)


@dataclass
class PromptLayer:
    kind: str
    name: str
    text: str
    blocks: list[str] = field(default_factory=list)


def element(tag: str, text: str, **attributes: str) -> str:
    return _wrap(tag, _STRUCTURE.sub("&lt;", text.strip()), attributes)


def render_layer(layer: PromptLayer) -> str:
    parts = [element("system-prompt", layer.text)] if layer.text.strip() else []
    parts += layer.blocks
    return _wrap(layer.kind, "\n".join(parts), {"name": layer.name}) if parts else ""


def render_prompt(layers: Sequence[PromptLayer]) -> str:
    texts = [layer.text.strip() for layer in layers if layer.text.strip()]
    if len(texts) == 1 and not any(layer.blocks for layer in layers):
        return texts[0]
    return "\n".join(filter(None, map(render_layer, layers)))


def _wrap(tag: str, body: str, attributes: dict[str, str]) -> str:
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{written}>\n{body}\n</{tag}>"
