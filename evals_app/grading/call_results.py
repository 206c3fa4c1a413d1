"""Pairing a conversation's tool calls with their results, for the judge and for code checks."""

from collections.abc import Iterable
from dataclasses import dataclass

from harnesses_app.runtime.messages import Message, ToolCall


@dataclass(slots=True)
class CallResult:
    # The number of user messages before the call.
    turn: int
    call: ToolCall
    # None if the call was not run.
    result: Message | None = None


def calls_with_results(messages: Iterable[Message]) -> list[CallResult]:
    """Ids may repeat, within a reply and from one to the next. A result goes to the latest reply that awaits its id."""
    calls: list[CallResult] = []
    unanswered: dict[str, list[CallResult]] = {}
    turn = 0
    for message in messages:
        if message.role == "user":
            turn += 1
        unanswered |= {call.id: [] for call in message.tool_calls}
        for call in message.tool_calls:
            calls.append(CallResult(turn, call))
            unanswered[call.id].append(calls[-1])
        if message.answers and unanswered.get(message.answers.id):
            unanswered[message.answers.id].pop(0).result = message
    return calls
