"""Taking a model's reasoning out of the messages that are sent back to it.

Signed or encrypted reasoning is valid only in its context. Claude refuses it once the prompt, the tools or an
earlier message has changed, and OpenAI refuses it from another account.
"""

from dataclasses import replace

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Message

_REASONING_ITEMS = ("thinking", "redacted_thinking", "reasoning", "compaction")
# Where gateways put signed reasoning in a Chat Completions message.
_REASONING_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning")


def without_reasoning(message: Message) -> Message:
    if not message.native:
        return message
    items = [item for item in message.native.items if item.get("type") not in _REASONING_ITEMS]
    return replace(message, native=replace(message.native, items=list(map(_without_fields, items))))


def _without_fields(item: Json) -> Json:
    dropped = set(_REASONING_FIELDS)
    # The Responses API takes an item's id as a reference to the reasoning that came before it.
    if item.get("type") in ("message", "function_call"):
        dropped.add("id")
    return {key: value for key, value in item.items() if key not in dropped}
