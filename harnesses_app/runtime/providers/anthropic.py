"""The Anthropic Messages API."""

from collections.abc import AsyncIterator, Callable

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message, NativeItems, ToolCall
from harnesses_app.runtime.providers.base import ModelReply, ModelRequest, Stop
from harnesses_app.runtime.providers.hosted import HostedModel, joined, renamed
from harnesses_app.runtime.providers.reasoning import split_reasoning
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.usage import Usage, token_count

# The API requires a cap, and every Claude model accepts this one.
DEFAULT_MAX_TOKENS = 4096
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
        return {"max_tokens": DEFAULT_MAX_TOKENS} | parameters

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
        is_plain = all(block["type"] == "text" for block in blocks)
        native = None if is_plain else NativeItems(self.choice.label, blocks)
        reply = ModelReply(Message("agent", text, tuple(calls), native=native), Stop.COMPLETE, _usage(body))
        reply.reasoning = joined([block.get("thinking") for block in blocks], "\n\n") or thought
        match body.get("stop_reason"):
            case "max_tokens":
                reply.stop, reply.detail = Stop.TRUNCATED, self.output_limit("max_tokens")
            case "model_context_window_exceeded":
                reply.stop, reply.detail = Stop.TRUNCATED, "the context window"
            case "refusal":
                explanation = (body.get("stop_details") or {}).get("explanation")
                reply.stop, reply.detail = Stop.REFUSED, str(explanation or text or "no reason given")
            case "pause_turn":
                reply.stop = Stop.PAUSED
        return reply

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


def _usage(body: Json) -> Usage:
    return Usage(
        token_count(body, "usage", "input_tokens"),
        token_count(body, "usage", "cache_read_input_tokens"),
        token_count(body, "usage", "cache_creation_input_tokens"),
        token_count(body, "usage", "output_tokens"),
    )
