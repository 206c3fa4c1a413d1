"""Finding one turn's messages among those that a user's own agent reports."""

from collections.abc import Callable, Sequence

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Message, ToolCall

NO_RESULT = "(The agent reported no result.)"


def messages_of_turn(reported: Sequence[Message], sent: Sequence[Message]) -> list[Message]:
    """The agent's messages and tool results that follow the last of `sent`.

    `reported` may be the whole conversation. Its last user message is no guide to where the turn starts,
    because an agent may add such messages itself, and the calls before them must still count.
    """
    start = _after_question(reported, sent) or _after_earlier_calls(reported, sent)
    return [message for message in reported[start:] if message.role in ("agent", "tool_result")]


def _after_question(reported: Sequence[Message], sent: Sequence[Message]) -> int:
    """The index after the user's message that began the turn, or 0 if that is not there."""
    question = sent[-1].text.strip()
    tests: list[Callable[[str], bool]] = [
        lambda text: text.strip() == question,
        lambda text: question in text,
    ]
    for is_question in tests:
        places = [index for index, m in enumerate(reported) if m.role == "user" and is_question(m.text)]
        if places:
            times_asked_before = sum(m.role == "user" and is_question(m.text) for m in sent[:-1])
            return places[min(times_asked_before, len(places) - 1)] + 1
    return 0


def _after_earlier_calls(reported: Sequence[Message], sent: Sequence[Message]) -> int:
    """The index after the whole turns at the start that only repeat the latest calls of `sent`."""
    earlier = [(call.name, call.arguments) for message in sent for call in message.tool_calls]
    seen: list[tuple[str, Json]] = []
    start = 0
    for index, message in enumerate(reported[:-1]):
        seen += [(call.name, call.arguments) for call in message.tool_calls]
        if len(seen) > len(earlier):
            break
        is_between_turns = message.role == "user" or (message.role == "agent" and not message.tool_calls)
        if is_between_turns and seen and seen == earlier[-len(seen) :]:
            start = index + 1
    return start


def with_every_result(messages: Sequence[Message]) -> list[Message]:
    """Add a result for each call that has none, as our own loop's calls all have one."""
    complete: list[Message] = []
    # Going backwards, these are the ids of the results whose calls have not been reached yet.
    answered: list[str] = []
    for message in reversed(messages):
        if message.answers:
            answered.append(message.answers.id)
        for call in reversed(message.tool_calls):
            if call.id in answered:
                answered.remove(call.id)
            else:
                complete.append(_no_result(call))
        complete.append(message)
    return complete[::-1]


def _no_result(call: ToolCall) -> Message:
    return Message("tool_result", NO_RESULT, answers=call)
