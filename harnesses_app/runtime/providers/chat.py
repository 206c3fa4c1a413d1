"""OpenAI Chat Completions, and the many servers that imitate it."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.chat_format import chat_call, chat_message
from harnesses_app.runtime.messages import Image, Message, NativeItems, ToolCall
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.chat_stream import StreamedMessage
from harnesses_app.runtime.providers.failures import classify
from harnesses_app.runtime.providers.hosted import HostedModel, joined, output_cap, renamed
from harnesses_app.runtime.providers.reasoning import split_reasoning
from harnesses_app.runtime.providers.reported_usage import openai_usage

_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed")
_CUT_OFF = ("length", "model_length", "max_tokens", "max_output_tokens")
_CALLED_TOOLS = ("tool_calls", "tool_call", "function_call", "tool_use")
# Gemini gives its own reason, alone or after "content_filter: ".
_FILTERED = re.compile(r"content_filter|safety|recitation|prohibited_content|blocklist|spii")
_ENDING_FIELDS = ("finish_reason", "native_finish_reason", "error")
_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class ChatCompletions(HostedModel):
    path = "/chat/completions"
    alternative = (
        "responses",
        re.compile(r"/responses|Responses API|Function tools with|chatCompletion operation"),
    )
    _switched_cap: str | None = None

    def translate(self, parameters: Json) -> Json:
        return renamed(parameters, ("max_output_tokens",), "max_tokens")

    async def ask(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Post the request. If the server refuses the token limit's name, switch to its other name."""
        sent = self.parameters
        try:
            return await self.post(request, sent)
        except ProviderError as error:
            refused = error.parameter or ""
            # Requests already under way when the name changed meet the same refusal.
            if refused not in _OTHER_CAP or refused not in sent or self._switched_cap not in (None, refused):
                raise
        self._switched_cap = refused
        self.parameters = renamed(sent, (refused,), _OTHER_CAP[refused])
        log.warn(f"{self.choice.label} refuses {refused}, so {_OTHER_CAP[refused]} is sent instead.")
        return await self.post(request, self.parameters)

    def encode(self, request: ModelRequest) -> Json:
        body: Json = {"messages": chat_messages(request, self.choice.label)}
        if request.tools:
            body["tools"] = chat_tools(request)
            if request.parallel_tool_calls is not None:
                body["parallel_tool_calls"] = request.parallel_tool_calls
        if request.on_text:
            body["stream_options"] = {"include_usage": True}
        return body

    def decode(self, body: Json) -> ModelReply:
        if not body.get("choices"):
            raise self.incomplete("a reply with no choices")
        choice = body["choices"][0]
        finish = str(choice.get("finish_reason") or "stop").lower()
        if choice.get("error") or finish in ("error", "abort"):
            raise classify(self.choice.provider, 200, choice.get("error") or f"finished with {finish}", {})
        if _FILTERED.search(finish):
            raise self.filtered()
        # Gemini leaves the message out of a reply that ended before it had any text.
        written = choice["message"] if finish in _FINISHED else choice.get("message") or {}
        content = written.get("content") or ""
        if isinstance(content, list):
            content = joined([part.get("text") for part in content if part.get("type") == "text"])
        thought, text = split_reasoning(content)
        usage = openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")
        reply = ModelReply(self._message(text, written), Stop.COMPLETE, usage)
        reply.reasoning = str(written.get("reasoning_content") or written.get("reasoning") or thought)
        ended_with_calls = finish in _CALLED_TOOLS and reply.message.tool_calls
        if written.get("refusal") or finish == "refusal":
            reply.stop, reply.detail = Stop.REFUSED, str(written.get("refusal") or text or "no reason given")
        elif finish == "model_context_window_exceeded":
            reply.stop, reply.detail = Stop.TRUNCATED, "the context window"
        elif finish in _CUT_OFF or self._hides_cut_off(choice, reply):
            reply.stop = Stop.TRUNCATED
        elif finish not in _FINISHED and not ended_with_calls:
            # Nothing says that this is the whole answer.
            raise self.incomplete(f"a reply that ended with {quoted(finish)}")
        return reply

    def _hides_cut_off(self, choice: Json, reply: ModelReply) -> bool:
        """Whether a reply reached the output cap, although its finish reason says otherwise.

        Some servers give "tool_calls" as the reason whenever a call was begun.
        """
        if str(choice.get("native_finish_reason")).lower() in _CUT_OFF:
            return True
        cap = self.parameters.get(output_cap(self.parameters) or "")
        has_broken_call = any(call.malformed for call in reply.message.tool_calls)
        return has_broken_call and isinstance(cap, int) and reply.usage.output_tokens >= cap

    def _message(self, text: str, written: Json) -> Message:
        calls: dict[str, ToolCall] = {}
        replayed = []
        for item in written.get("tool_calls") or ():
            function = item["function"]
            call = ToolCall.from_wire(item.get("id"), function.get("name"), function.get("arguments"))
            if call.id in calls:
                call = replace(call, id=f"{call.id}_{len(calls)}")
            calls[call.id] = call
            replayed.append({key: item[key] for key in item if key != "index"} | chat_call(call))
        if not calls:
            return Message("agent", text)
        kept = {key: value for key, value in written.items() if value and key != "annotations"}
        kept |= {"role": "assistant", "content": text or None, "tool_calls": replayed}
        return Message("agent", text, tuple(calls.values()), native=NativeItems(self.choice.label, [kept]))

    async def collect(self, events: AsyncIterator[Json], on_text: Callable[[str], None]) -> Json:
        message = StreamedMessage()
        choice: Json = {}
        usage = None
        async for event in events:
            usage = event.get("usage") or usage
            for part in event.get("choices") or ():
                choice |= {key: part[key] for key in _ENDING_FIELDS if part.get(key)}
                delta = part.get("delta") or {}
                message.add(delta)
                if delta.get("content"):
                    on_text(split_reasoning(message.content)[1])
        if "finish_reason" not in choice and "error" not in choice:
            raise self.incomplete("a stream that ended early")
        return {"choices": [choice | {"message": message.whole()}], "usage": usage}


def chat_messages(request: ModelRequest, model: str) -> list[Json]:
    messages: list[Json] = []
    if request.system_prompt:
        messages.append({"role": "system", "content": request.system_prompt})
    shown: list[Image] = []
    for message, following in zip_longest(request.messages, request.messages[1:]):
        if native := message.native_items(model):
            messages += native
        elif message.answers:
            messages.append(chat_message(message))
            # A tool message holds only text, and nothing may come between the results of one turn.
            shown += message.images
            if shown and not (following and following.answers):
                messages.append({"role": "user", "content": _content("The tools returned:", shown)})
                shown = []
        elif message.tool_calls:
            messages.append(chat_message(message))
        else:
            # Many chat templates allow a system message only at the start.
            role = "assistant" if message.role == "agent" else "user"
            messages.append({"role": role, "content": _content(message.text, message.images)})
    return messages


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    return [{"type": "text", "text": text}, *parts] if parts else text


def chat_tools(request: ModelRequest) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        }
        for tool in request.tools
    ]
