"""Rendering the system prompt, with one XML element for each layer that has text."""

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
    """One layer's part of the prompt: its own text, and the rendered blocks of its capabilities."""

    kind: str
    name: str
    text: str
    blocks: list[str] = field(default_factory=list)
    # Whether the text keeps the white space around it, when it is sent alone.
    is_exact: bool = False


def element(tag: str, text: str, **attributes: str) -> str:
    """Wrap text in an XML element, escaping any tag in it that could pass for the prompt's structure."""
    return _wrap(tag, _STRUCTURE.sub("&lt;", text.strip()), attributes)


def render_layer(layer: PromptLayer) -> str:
    parts = list(layer.blocks)
    if layer.text.strip():
        parts.insert(0, element("system-prompt", layer.text))
    if not parts:
        return ""
    return _wrap(layer.kind, "\n".join(parts), {"name": layer.name})


def render_prompt(layers: Sequence[PromptLayer]) -> str:
    """Join the layers into the system prompt. A single text with no blocks is sent without markup."""
    texts = [layer.text if layer.is_exact else layer.text.strip() for layer in layers if layer.text.strip()]
    if len(texts) == 1 and not any(layer.blocks for layer in layers):
        return texts[0]
    return "\n".join(filter(None, map(render_layer, layers)))


def _wrap(tag: str, body: str, attributes: dict[str, str]) -> str:
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{written}>\n{body}\n</{tag}>"
