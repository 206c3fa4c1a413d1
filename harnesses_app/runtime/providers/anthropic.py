"""The Anthropic Messages API."""

import re
from collections.abc import AsyncIterator, Callable

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message, NativeItems, ToolCall
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.hosted import HostedModel, joined, output_cap, renamed
from harnesses_app.runtime.providers.reasoning import split_reasoning
from harnesses_app.runtime.providers.reported_usage import anthropic_usage
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.usage import token_count

# The API requires a cap, and thinking counts toward it. Anthropic advises streaming above about 21,000.
DEFAULT_MAX_TOKENS = 16_000
# Every Claude model accepts this one.
SMALL_MAX_TOKENS = 4096
_MODEL_LIMIT = re.compile(r"max_tokens: \d+ > (\d{1,9})")
# Gateways pass on the last two from other protocols.
_FINISHED = ("end_turn", "stop_sequence", "tool_use", "stop", "tool_calls")
_THINKING = ("thinking", "redacted_thinking")
_FIELD_BY_DELTA = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


class AnthropicMessages(HostedModel):
    path = "/messages"

    def headers(self, endpoint: Endpoint) -> Json:
        headers = {"anthropic-version": "2023-06-01"}
        if endpoint.key:
            headers["x-api-key"] = endpoint.key
        return headers

    def translate(self, parameters: Json) -> Json:
        parameters = renamed(parameters, ("max_completion_tokens", "max_output_tokens"), "max_tokens")
        if "reasoning_effort" in parameters and "output_config" not in parameters:
            parameters["output_config"] = {"effort": parameters.pop("reasoning_effort")}
        # The cap has to be above a thinking budget.
        cap = DEFAULT_MAX_TOKENS + token_count(parameters, "thinking", "budget_tokens")
        return {"max_tokens": cap} | parameters

    async def ask(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Post the request. If the default cap is too high for the model, post it again with a lower one."""
        sent = self.parameters
        try:
            return await self.post(request, sent)
        except ProviderError as error:
            is_cap_refused = error.code in ("bad_request", "context_too_large") and "max_tokens" in str(error)
            if not is_cap_refused or output_cap(self.choice.parameters):
                raise
            limit = _MODEL_LIMIT.search(str(error))
        if limit:
            self.parameters = sent | {"max_tokens": int(limit[1])}
            return await self.post(request, self.parameters)
        # This prompt leaves too little of the context window, which says nothing about the next one.
        return await self.post(request, sent | {"max_tokens": SMALL_MAX_TOKENS})

    def encode(self, request: ModelRequest) -> Json:
        messages: list[Json] = []
        for message in request.messages:
            role = "assistant" if message.role == "agent" else "user"
            blocks = self._blocks(message)
            # All the results of one tool turn have to arrive in one message.
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": list(blocks)})
        body: Json = {"messages": messages}
        if request.system_prompt:
            body["system"] = request.system_prompt
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            if request.parallel_tool_calls is False:
                body["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
        return body

    def _blocks(self, message: Message) -> list[Json]:
        if native := message.native_items(self.choice.label):
            return native
        said: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
        said += map(_image_json, message.images)
        if message.answers:
            result = {"tool_use_id": message.answers.id, "content": said if message.images else message.text}
            return [{"type": "tool_result", **result, "is_error": message.is_error}]
        return said + [_call_json(call) for call in message.tool_calls]

    def decode(self, body: Json) -> ModelReply:
        calls: list[ToolCall] = []
        blocks: list[Json] = []
        for block in body["content"]:
            if block["type"] == "tool_use":
                calls.append(ToolCall.from_wire(block.get("id"), block["name"], block.get("input")))
                block = block | _call_json(calls[-1])
            # The API sends blank text blocks, and refuses them when they come back.
            if block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        texts = [block["text"] for block in body["content"] if block["type"] == "text"]
        thought, text = split_reasoning(joined(texts))
        stop, detail = _ending(body, text)
        message = Message("agent", text, tuple(calls), native=self._native(blocks))
        reasoning = joined([block.get("thinking") for block in blocks], "\n\n") or thought
        return ModelReply(message, stop, anthropic_usage(body.get("usage")), detail, reasoning)

    def _native(self, blocks: list[Json]) -> NativeItems | None:
        """The blocks to send back in later requests, or None if the reply's text says it all."""
        # A reply that was cut off can end in thinking, which the API refuses as a message's last block.
        while blocks and blocks[-1]["type"] in _THINKING:
            blocks = blocks[:-1]
        if all(block["type"] == "text" for block in blocks):
            return None
        return NativeItems(self.choice.label, blocks)

    async def collect(self, events: AsyncIterator[Json], on_text: Callable[[str], None]) -> Json:
        body: Json = {"usage": {}}
        blocks: dict[int, Json] = {}
        async for event in events:
            match event["type"]:
                case "message_start":
                    body["usage"] = event["message"].get("usage") or {}
                case "content_block_start":
                    block = blocks[event["index"]] = event["content_block"]
                    if block["type"] == "tool_use":
                        block["input"] = block.get("input") or ""
                case "content_block_delta" if event["delta"]["type"] in _FIELD_BY_DELTA:
                    source, target = _FIELD_BY_DELTA[event["delta"]["type"]]
                    block = blocks[event["index"]]
                    block[target] = (block.get(target) or "") + event["delta"][source]
                    if target == "text":
                        on_text(joined([block.get("text") for block in blocks.values()]))
                case "message_delta":
                    body |= event["delta"]
                    counts = event.get("usage") or {}
                    body["usage"] |= {key: count for key, count in counts.items() if count is not None}
        if not body.get("stop_reason"):
            raise self.incomplete("a stream that ended early")
        return body | {"content": list(blocks.values())}


def _ending(body: Json, text: str) -> tuple[Stop, str]:
    """Why a reply ended, and the limit or refusal that ended it."""
    match body.get("stop_reason") or "end_turn":
        case reason if reason in _FINISHED:
            return Stop.COMPLETE, ""
        case "pause_turn" | "compaction":
            return Stop.PAUSED, ""
        case "refusal":
            explanation = (body.get("stop_details") or {}).get("explanation")
            return Stop.REFUSED, str(explanation or text or "no reason given")
        case "schema_enforcement_failed":
            return Stop.REFUSED, "its output did not match the required schema"
        case "max_tokens":
            return Stop.TRUNCATED, ""
        case "model_context_window_exceeded":
            return Stop.TRUNCATED, "the context window"
        case reason:
            # Nothing says that this is the whole answer.
            return Stop.TRUNCATED, str(reason)


def _image_json(image: Image) -> Json:
    part = image.as_json()
    if "url" in part:
        return {"type": "image", "source": {"type": "url", "url": image.url}}
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": part["media_type"], "data": part["base64"]},
    }


def _call_json(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
