"""The events that a turn leaves behind. Sessions store them as rows, trials as one document."""

from collections.abc import Callable

from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.text import Json

Emit = Callable[[str, Json], None]


def message_json(message: Message) -> Json:
    content: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
    content += [{"type": "tool_call", **call.as_json()} for call in message.tool_calls]
    return {"role": message.role, "content": content}


def tool_result_json(result: Message) -> Json:
    assert result.answers is not None
    data: Json = {
        "tool_call_id": result.answers.id,
        "tool_name": result.answers.name,
        "success": not result.is_error,
        "status": "error" if result.is_error else "success",
    }
    if result.is_error:
        return data | {"error": result.text}
    return data | {"result": [{"type": "text", "text": result.text}]}
