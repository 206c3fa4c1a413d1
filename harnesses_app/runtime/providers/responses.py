"""The OpenAI Responses API, used without server-side state."""

import json
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from harnesses_app.lib.text import Json, estimate_tokens
from harnesses_app.runtime.messages import Message, NativeItems, ToolCall
from harnesses_app.runtime.providers.base import ModelReply, ModelRequest, Stop
from harnesses_app.runtime.providers.failures import classify
from harnesses_app.runtime.providers.hosted import HostedModel, joined, renamed
from harnesses_app.runtime.providers.reasoning import split_reasoning
from harnesses_app.runtime.providers.reported_usage import openai_usage
from harnesses_app.runtime.tool_spec import ToolSpec
from harnesses_app.runtime.usage import Usage


class Responses(HostedModel):
    path = "/responses"
    # Azure serves other makers' models, and some parameters, only on Chat Completions.
    alternative = (
        "chat",
        re.compile(r"Responses API|[Mm]odel (is )?not supported|operation is unsupported|Unknown parameter"),
    )

    def translate(self, parameters: Json) -> Json:
        parameters = renamed(parameters, ("max_tokens", "max_completion_tokens"), "max_output_tokens")
        if "reasoning_effort" in parameters and "reasoning" not in parameters:
            parameters["reasoning"] = {"effort": parameters.pop("reasoning_effort")}
        return parameters

    def encode(self, request: ModelRequest) -> Json:
        items = [item for message in request.messages for item in self._items(message)]
        body: Json = {"input": items, "store": False}
        if request.system_prompt:
            body["instructions"] = request.system_prompt
        if request.tools:
            is_searched = request.defers_tools and _can_search_tools(self.choice.name)
            body["tools"] = _searchable(request.tools) if is_searched else list(map(_function, request.tools))
            if request.parallel_tool_calls is not None:
                body["parallel_tool_calls"] = request.parallel_tool_calls
        return body

    async def compact(self, request: ModelRequest) -> tuple[NativeItems, Usage]:
        """Ask the provider to compact the request's messages into items that only it can read."""
        asked = {
            key: value for key, value in self.encode(request).items() if key in ("input", "instructions")
        }
        body = await self.route_to("/responses/compact").post({"model": self.choice.name, **asked})
        items, usage = body.get("output"), _usage(body)
        if not (items and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise self.incomplete("a compaction with no output")
        plain = estimate_tokens(json.dumps([item for item in items if item.get("type") != "compaction"]))
        return NativeItems(self.choice.label, items, plain + usage.output_tokens), usage

    def _items(self, message: Message) -> list[Json]:
        if native := message.native_items(self.choice.label):
            return native
        if message.answers:
            output = f"Error: {message.text}" if message.is_error else message.text
            return [
                {
                    "type": "function_call_output",
                    "call_id": message.answers.id,
                    "output": _content(output, message),
                }
            ]
        role = "assistant" if message.role == "agent" else message.role
        said = []
        if message.text or message.images:
            said.append({"role": role, "content": _content(message.text, message)})
        return said + [_call_json(call) for call in message.tool_calls]

    def decode(self, body: Json) -> ModelReply:
        status = body.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise classify(
                self.choice.provider, 200, body if body.get("error") else f"the response is {status}", {}
            )
        parts: list[Json] = []
        summaries: list[str | None] = []
        calls: list[ToolCall] = []
        replayed: list[Json] = []
        for item in body["output"]:
            if item["type"] == "function_call":
                calls.append(ToolCall.from_wire(item.get("call_id"), item["name"], item.get("arguments")))
                item = item | _call_json(calls[-1])
            elif item["type"] == "message" and item.get("phase") != "commentary":
                parts += item["content"]
            elif item["type"] == "reasoning":
                summaries += [part.get("text") for part in item.get("summary") or ()]
            replayed.append(item)
        thought, text = split_reasoning(joined([part.get("text") for part in parts]))
        reply = ModelReply(Message("agent", text, tuple(calls)), Stop.COMPLETE, _usage(body))
        reply.reasoning = joined(summaries, "\n\n") or thought
        if refusal := joined([part.get("refusal") for part in parts]):
            reply.stop, reply.detail = Stop.REFUSED, refusal
        elif status == "incomplete":
            reason = str((body.get("incomplete_details") or {}).get("reason") or "an unnamed limit")
            if reason == "content_filter":
                raise self.filtered()
            reply.stop = Stop.TRUNCATED
            reply.detail = "" if reason == "max_output_tokens" else reason
        elif any(item["type"] == "function_call" and item.get("status") == "incomplete" for item in replayed):
            reply.stop = Stop.TRUNCATED
        reply.message = replace(reply.message, native=self._native(replayed))
        return reply

    def _native(self, items: list[Json]) -> NativeItems | None:
        """The items to send back in later requests, or None if the reply's text says it all."""
        # The API refuses a reasoning item that nothing follows.
        while items and items[-1]["type"] == "reasoning":
            items = items[:-1]
        if all(item["type"] == "message" and not item.get("phase") for item in items):
            return None
        return NativeItems(self.choice.label, items)

    async def collect(self, events: AsyncIterator[Json], on_text: Callable[[str], None]) -> Json:
        text = ""
        body: Json | None = None
        async for event in events:
            if event["type"] == "response.output_text.delta":
                text += event["delta"]
                on_text(text)
            elif event["type"] in ("response.completed", "response.incomplete", "response.failed"):
                body = event["response"]
        if body is None:
            raise self.incomplete("a stream that ended early")
        return body


def _content(text: str, message: Message) -> str | list[Json]:
    parts: list[Json] = [
        {"type": "input_image", "image_url": i.url, "detail": "auto"} for i in message.images
    ]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


def _can_search_tools(model: str) -> bool:
    version = re.match(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model)
    if not version:
        return False
    major, minor = int(version[1]), int(version[2] or 0)
    return (major, minor) >= (5, 4)


def _searchable(tools: tuple[ToolSpec, ...]) -> list[Json]:
    """List tools so that the model loads their schemas by searching.

    Each category becomes a namespace, which saves more tokens than deferring each function by itself.
    """
    deferred: dict[str, list[Json]] = {}
    for tool in tools:
        if tool.may_be_deferred:
            deferred.setdefault(tool.category, []).append(_function(tool) | {"defer_loading": True})
    loose = deferred.pop("", [])
    namespaces = [
        {
            "type": "namespace",
            "name": re.sub(r"\W", "_", category, flags=re.ASCII),
            "description": f"{category}: {', '.join(function['name'] for function in functions)}",
            "tools": functions,
        }
        for category, functions in deferred.items()
    ]
    always = [_function(tool) for tool in tools if not tool.may_be_deferred]
    return [*always, *namespaces, *loose, {"type": "tool_search"}]


def _function(tool: ToolSpec) -> Json:
    # Strict mode would make every optional argument required.
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", **described, "strict": False}


def _call_json(call: ToolCall) -> Json:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _usage(body: Json) -> Usage:
    return openai_usage(body.get("usage"), "input_tokens", "output_tokens")
