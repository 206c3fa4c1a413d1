"""The messages that are sent to a model. Older ones can be hidden from it, but stay in the stored history."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from harnesses_app.lib.frozen import Frozen
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.replayed_reasoning import without_reasoning

SKILL_TOOL = "activate_skill"


class Memory(Frozen):
    """How many of the oldest messages are hidden from the model, and what is sent in their place."""

    hidden: int = 0
    summary: Message | None = None
    # Hidden messages that are still sent: the current request, and skills in use.
    pinned: list[Message] = []
    # This many of the oldest messages are sent without their reasoning, since the provider refused it.
    without_reasoning: int = 0


# Made without validation, so that a run that hides nothing never builds the validator.
_NOTHING_HIDDEN = Memory.model_construct()


async def _no_messages() -> list[Message]:
    return []


@dataclass
class Conversation:
    # The history from message number `memory.hidden` on.
    messages: list[Message]
    memory: Memory = field(default_factory=lambda: _NOTHING_HIDDEN)
    # Gives the messages that were already hidden when the turn began.
    load_earlier: Callable[[], Awaitable[list[Message]]] = _no_messages
    _hidden_in_this_turn: list[Message] = field(default_factory=list)

    def __post_init__(self) -> None:
        count = max(self.memory.without_reasoning - self.memory.hidden, 0)
        self.messages[:count] = map(without_reasoning, self.messages[:count])

    def visible(self) -> list[Message]:
        """The messages to send: the summary, the pinned messages, and those that are not hidden."""
        summary = [self.memory.summary] if self.memory.summary else []
        return [*summary, *self.memory.pinned, *self.messages]

    async def whole(self) -> list[Message]:
        """The full history, including hidden messages."""
        return [*await self.load_earlier(), *self._hidden_in_this_turn, *self.messages]

    def start_of_newest(self, count: int) -> int:
        """The index at which the newest `count` messages start.

        It is moved back if it would separate a tool result from its call.
        """
        start = max(len(self.messages) - count, 0)
        while 0 < start < len(self.messages) and self.messages[start].answers:
            start -= 1
        return start

    def hide(self, count: int, summary: Message | None = None, *, keep_skills: bool = True) -> None:
        """Hide the oldest `count` messages from the model. `count` must not split an exchange."""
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
            without_reasoning=self.memory.without_reasoning,
        )
        # A provider that has refused reasoning once would refuse what followed the hidden messages too.
        if self.memory.without_reasoning:
            self._drop_agent_reasoning()

    def drop_reasoning(self) -> None:
        """Send the messages so far without their reasoning, from now on. Later messages keep theirs."""
        self._drop_agent_reasoning()
        if self.memory.summary:
            self.memory = self.memory.model_copy(update={"summary": without_reasoning(self.memory.summary)})

    def _drop_agent_reasoning(self) -> None:
        self.messages = list(map(without_reasoning, self.messages))
        pinned = list(map(without_reasoning, self.memory.pinned))
        count = self.memory.hidden + len(self.messages)
        self.memory = self.memory.model_copy(update={"pinned": pinned, "without_reasoning": count})


def exchanges(messages: Iterable[Message]) -> list[list[Message]]:
    """Split messages into the groups that must stay together: a tool call and its results are one group."""
    groups: list[list[Message]] = []
    for message in messages:
        if message.answers and groups:
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def is_skill(group: Iterable[Message]) -> bool:
    """Whether the exchange activated a skill."""
    return any(m.answers and m.answers.name == SKILL_TOOL and not m.is_error for m in group)
