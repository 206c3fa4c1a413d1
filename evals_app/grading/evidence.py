"""What an assertion may look at. It is all read from what a trial stores, so a regrade sees the same."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from harnesses_app.lib.text import Json
from harnesses_app.runtime.events import CALLS_RECORDED, MESSAGE_EVENTS, message_of
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import UNFINISHED, CallLog
from harnesses_app.runtime.providers.client import ClientPool

TURN_END = "turn.completed"
# Among the paths that a trial must keep, this stands for all the text files of its workspace.
ALL_FILES = "*"
# Nearly every pattern finishes in this time, and so can run on the event loop.
QUICK_PATTERN_S = 0.02


class Undecidable(Exception):
    """The check can neither pass nor fail, so the trial is an error."""

    def __init__(self, code: str, wanted: str, found: str) -> None:
        super().__init__(found)
        self.code, self.wanted, self.found = code, wanted, found

    @classmethod
    def unrecorded(cls, what: str) -> "Undecidable":
        return cls("not_recorded", what, "no record of that in the stored trial. Run it again")

    @classmethod
    def blind(cls, reason: str) -> "Undecidable":
        return cls("calls_unknown", "the agent's tool calls", reason)


class Call(NamedTuple):
    name: str
    arguments: Json
    # False if there is no such tool, the arguments were not a JSON object, or the reply was cut off or refused.
    reached_tool: bool


class Services(NamedTuple):
    """What a check can use beyond the trial's own record."""

    pool: ClientPool
    # What grading spends on models goes here, and is counted with the judge's usage.
    log: CallLog
    # The pack's stored texts, by key.
    texts: Mapping[str, str]
    # Takes an embedding model's name, the answer and a text, and gives their cosine similarity. Raises ProviderError.
    similarity: Callable[[str, str, str], Awaitable[float]] | None = None


@dataclass(frozen=True)
class Evidence:
    answer: str
    # How long one check may search. Running out raises TimeoutError.
    patience_s: float = 2.0
    # The events of the conversation up to this answer. The turn or turns being checked begin at index `start`.
    events: Sequence[Json] = ()
    start: int = 0
    # The texts of the files that the workspace began with.
    documents: Sequence[str] = ()
    cost_usd: float | None = 0.0
    duration_s: float = 0.0
    # The case's inputs: texts, and the lists and mappings that it keeps as such.
    inputs: Mapping[str, Any] = field(default_factory=lambda: {})  # noqa: PIE807
    # The right answer, if the scenario gives one. The agent never sees it.
    reference: str | None = None
    # None when `validate` tries the checks on useless answers, which runs no code and calls no model.
    services: Services | None = None
    # Whether the agent is the user's own function or service, which shows only the calls that it reports.
    is_own_agent: bool = False

    @cached_property
    def for_quick_try(self) -> "Evidence":
        """The same evidence, with only as much patience as the event loop can spare."""
        return replace(self, patience_s=QUICK_PATTERN_S)

    @cached_property
    def untrimmed_answer(self) -> str:
        """The answer with the white space that the model wrote around it."""
        if self.services is None and not self.events:
            # `validate` makes up its answers, which have no transcript.
            return self.answer
        replies = [message.text for message in self.messages() if message.role == "agent"]
        is_recorded = replies and replies[-1].strip() == self.answer
        return replies[-1] if is_recorded else self.answer

    def why_unseen(self, name: str) -> str | None:
        """Why Tackroom cannot see the agent's `tool_calls`, `messages` or `files`, or None if it can."""
        if name == "files" and self.is_own_agent:
            return "Tackroom sees only the answers of this agent, and any calls that it reports"
        if name not in ("tool_calls", "messages"):
            return None
        events = self.events[self.start :] if name == "tool_calls" else self.events
        recorded = [event["data"][CALLS_RECORDED] for event in events if CALLS_RECORDED in event["data"]]
        if not all(recorded):
            return 'the agent recorded nothing in a turn, so its calls are unknown. Check "messages_path" or "traces"'
        if name == "tool_calls" and self.is_own_agent and not recorded:
            return "Tackroom sees only the answers of this agent"
        return None

    def messages(self, start: int = 0) -> Iterator[Message]:
        if not self.events:
            raise Undecidable.unrecorded("the transcript")
        for event in self.events[start:]:
            if event["type"] in MESSAGE_EVENTS:
                yield message_of(event["type"], event["data"], None)

    def calls(self) -> list[Call]:
        if reason := self.why_unseen("tool_calls"):
            raise Undecidable.blind(reason)
        offered = {name for event in self.events for name in event["data"].get("tools", ())}
        events = (event for event in self.events[self.start :] if event["type"] in MESSAGE_EVENTS)
        calls = []
        for message, event in zip(self.messages(self.start), events, strict=True):
            is_whole = event["data"].get("stop_reason") not in UNFINISHED
            for call in message.tool_calls:
                reached_tool = is_whole and call.name in offered and "invalid_arguments" not in call.arguments
                calls.append(Call(call.name, call.arguments, reached_tool))
        return calls

    def file(self, path: str) -> str | None:
        """The text of a workspace file as it was after this answer, or None if it did not exist."""
        files: dict[str, str | None] = self.events[-1]["data"].get("files", {}) if self.events else {}
        if path not in files:
            raise Undecidable.unrecorded(f"the file {path}")
        return files[path]

    def all_files(self) -> dict[str, str]:
        """The workspace's text files as they were after this answer, by their paths from its root."""
        files: dict[str, str] | None = self.events[-1]["data"].get("all_files") if self.events else None
        if files is None:
            raise Undecidable.unrecorded("the workspace's files")
        return {path.removeprefix("/"): text for path, text in files.items()}

    def of_turn(self, number: int) -> "Evidence | None":
        """The evidence for one turn, counted from 1. None if the conversation ended before that turn."""
        ends = [index + 1 for index, event in enumerate(self.events) if event["type"] == TURN_END]
        if not ends:
            raise Undecidable.unrecorded(f"turn {number}")
        if number > len(ends):
            return None
        start, end = list(pairwise([0, *ends]))[number - 1]
        ending = self.events[end - 1]["data"]
        return replace(
            self,
            answer=ending["answer"],
            events=self.events[:end],
            start=start,
            cost_usd=ending["cost_usd"],
            duration_s=ending["duration_ms"] / 1000,
        )
