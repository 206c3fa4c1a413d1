import random

import pytest

from harnesses_app.runtime.chat_format import ChatFormatError, chat_message, read_chat
from harnesses_app.runtime.messages import Message, ToolCall

JUNK = [None, 0, "", "tool", [], {}, [None], [{}], {"name": 1}, [{"function": {}}], [{"type": "text"}]]


def conversation(chance):
    messages = []
    for number in range(chance.randint(1, 6)):
        calls = tuple(ToolCall(f"c{n}", "find", {"é": number}) for n in range(chance.randint(0, 3)))
        messages += [Message("user", f"Ask {number}"), Message("agent", chance.choice(["", "Hm."]), calls)]
        messages += [Message("tool_result", "Found.", answers=call) for call in calls]
    return messages


@pytest.mark.parametrize("seed", range(10))
def test_what_is_written_is_read_back_also_when_ids_repeat(seed):
    messages = conversation(random.Random(seed))
    assert read_chat([chat_message(message) for message in messages]) == messages


def test_a_damaged_message_is_read_or_refused_by_its_number():
    chance, refused = random.Random(1), 0
    for _ in range(500):
        written = [chat_message(message) for message in conversation(chance)]
        index = chance.randrange(len(written))
        written[index][chance.choice(["role", "content", "tool_calls", "tool_call_id"])] = chance.choice(JUNK)
        try:
            assert len(read_chat(written)) == len(written)
        except ChatFormatError as error:
            refused += error.index >= index
    assert refused > 100
