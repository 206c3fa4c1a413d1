"""A scripted reply in each protocol: whole, and as stream events. A test checks them against the vendors' types."""

import json
import re

OUTPUT_TOKENS = 10


def event_stream(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def chat_stream(deltas, finish="tool_calls", **ending):
    """The events of a Chat Completions stream whose deltas are written out by the test."""
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    return [*({"choices": [choice]} for choice in choices), {"choices": []} | ending]


def anthropic_stream(whole):
    """The events of a Messages stream in which each block of the reply comes in one piece."""
    ending = {key: whole[key] for key in ("stop_reason", "stop_details") if key in whole}
    return [
        {"type": "message_start", "message": {"usage": {}}},
        *(
            {"type": "content_block_start", "index": index, "content_block": block}
            for index, block in enumerate(whole["content"])
        ),
        {"type": "message_delta", "delta": ending, "usage": whole.get("usage")},
    ]


def as_stream(whole):
    """The events that stream a reply of any protocol which the test has written out whole."""
    if "choices" in whole:
        (choice,) = whole["choices"]
        ending = {key: value for key, value in choice.items() if key != "message"}
        return [
            {"choices": [{"delta": choice.get("message")}]},
            {"choices": [ending], "usage": whole.get("usage")},
        ]
    if "output" in whole:
        return [{"type": f"response.{whole.get('status', 'completed')}", "response": whole}]
    return anthropic_stream(whole)


def _pieces(text):
    return re.findall(r".{1,6}", text or "", re.DOTALL)


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat_completion(reply):
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": _written(arguments)}}
        for call_id, name, arguments in reply.calls
    ]
    finish = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": reply.input_tokens + reply.cached_tokens,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": reply.input_tokens + reply.cached_tokens + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    head = {"id": "chatcmpl-1", "created": 1, "model": "scripted"}
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    whole = head | {
        "object": "chat.completion",
        "usage": usage,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(reply.text))]
    for index, call in enumerate(calls):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": p}}]}
            for p in _pieces(call["function"]["arguments"])
        ]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas] + [
        [{"index": 0, "delta": {}, "finish_reason": finish}]
    ]
    head["object"] = "chat.completion.chunk"
    return whole, [
        *(head | {"choices": choice} for choice in choices),
        head | {"choices": [], "usage": usage},
    ]


def response(reply):
    output = [
        {
            "type": "function_call",
            "id": f"fc_{call_id}",
            "call_id": call_id,
            "name": name,
            "arguments": _written(arguments),
        }
        for call_id, name, arguments in reply.calls
    ]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.insert(
            0,
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "content": content,
            },
        )
    whole = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "error": None,
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": output,
        "usage": {
            "input_tokens": reply.input_tokens + reply.cached_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.cached_tokens + OUTPUT_TOKENS,
        },
    }
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0, "logprobs": []}
    events = [
        {"type": "response.output_text.delta", "delta": piece, **place} for piece in _pieces(reply.text)
    ]
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def anthropic_message(reply):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        for call_id, name, arguments in reply.calls
    ]
    stop = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    usage = {
        "input_tokens": reply.input_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted"}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}
    ]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, deltas = (
                block | {"text": ""},
                [{"type": "text_delta", "text": p} for p in _pieces(block["text"])],
            )
        else:
            start = block | {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(_written(block["input"]))
            ]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    )
    return head | {"content": blocks, "stop_reason": stop, "usage": usage}, [
        *events,
        {"type": "message_stop"},
    ]


PROTOCOLS = {"completions": chat_completion, "responses": response, "messages": anthropic_message}
