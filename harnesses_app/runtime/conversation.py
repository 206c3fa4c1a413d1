"""The messages that a model sees. Older ones can be let go of; the stored history stays whole."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from harnesses_app.lib.frozen import Frozen
from harnesses_app.runtime.messages import Message

SKILL_TOOL = "activate_skill"


class Memory(Frozen):
    """How much of the history is out of view, and what stands in for it."""

    hidden: int = 0
    summary: Message | None = None
    # Hidden messages that are still sent: the current request, and skills in use.
    pinned: list[Message] = []


async def _nothing() -> list[Message]:
    return []


@dataclass
class Conversation:
    # The history from message number `memory.hidden` on.
    messages: list[Message]
    memory: Memory = field(default_factory=Memory)
    # Gives the messages that were already hidden when the turn began.
    load_earlier: Callable[[], Awaitable[list[Message]]] = _nothing
    _hidden_in_this_turn: list[Message] = field(default_factory=list)

    def visible(self) -> list[Message]:
        return [*filter(None, [self.memory.summary]), *self.memory.pinned, *self.messages]

    async def whole(self) -> list[Message]:
        return [*await self.load_earlier(), *self._hidden_in_this_turn, *self.messages]

    def start_of_newest(self, count: int) -> int:
        """Where the newest `count` messages start, moved back so that no result loses its call."""
        start = max(len(self.messages) - count, 0)
        while 0 < start < len(self.messages) and self.messages[start].answers:
            start -= 1
        return start

    def hide(self, count: int, summary: Message | None = None, *, keep_skills: bool = True) -> None:
        """Take the oldest messages out of view. `count` must end between two exchanges."""
        leaving, self.messages = self.messages[:count], self.messages[count:]
        self._hidden_in_this_turn += leaving
        candidates = exchanges([*self.memory.pinned, *leaving])
        request = None
        if not any(message.role == "user" for message in self.messages):
            request = next((group for group in reversed(candidates) if group[0].role == "user"), None)
        pinned = [group for group in candidates if group is request or (keep_skills and is_skill(group))]
        self.memory = Memory(
            hidden=self.memory.hidden + count,
            summary=summary or self.memory.summary,
            pinned=[message for group in pinned for message in group],
        )


def exchanges(messages: Iterable[Message]) -> list[list[Message]]:
    """The messages in groups that must stay together: each tool call with its results."""
    groups: list[list[Message]] = []
    for message in messages:
        if message.answers and groups:
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def is_skill(group: Iterable[Message]) -> bool:
    return any(m.answers and m.answers.name == SKILL_TOOL and not m.is_error for m in group)
