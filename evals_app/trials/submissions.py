"""What the judge is shown of a trial, for each criterion."""

import json
from collections.abc import Sequence

from evals_app.grading.call_results import CallResult, calls_with_results
from evals_app.grading.evidence import TURN_END, Evidence
from evals_app.grading.judge import Submission, ToolUse
from evals_app.packs.pack import Case, Task
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.opening import history_length
from evals_app.trials.results import Answer
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
from harnesses_app.runtime.events import message_of
from harnesses_app.runtime.messages import Image


def submissions_of(frozen: FrozenPack, case: Case, task: Task, answer: Answer) -> dict[str, Submission]:
    """By the name of each criterion's score."""
    rubric = frozen.snapshot.rubric(case)
    if rubric is None:
        return {}
    conversation = _conversation(task, answer.events)
    tool_calls: tuple[ToolUse, ...] | None = ()
    if frozen.snapshot.judge_sees_tool_calls:
        if answer.events:
            tool_calls = _tool_uses(answer)
        elif task.user or frozen.has_tools(case, task):
            tool_calls = None
    return {
        criterion.name: Submission(
            conversation,
            task.expected_output,
            criterion.text,
            answer.text,
            frozen.snapshot.domain_context,
            case.reference,
            tool_calls,
            images=tuple(Image(frozen.pack.texts[key]) for key in task.image_keys),
            has_unknown_calls=Evidence(answer.text, events=answer.events).why_unseen("messages") is not None,
        )
        for criterion in rubric.calls
    }


def _conversation(task: Task, events: Sequence[Json]) -> str:
    """The judge scores the last reply, and reads the conversation before it as part of the task."""
    replies = [event["data"]["answer"] for event in events if event["type"] == TURN_END]
    simulated = [
        message_of(event["type"], event["data"], None).text
        for event in events
        if event["data"].get("is_simulated")
    ]
    parts = [task.description]
    if task.history:
        earlier = "\n".join(json.dumps(message, ensure_ascii=False) for message in task.history)
        parts = [
            f"The conversation began with these messages:\n{earlier}",
            f"## The user then said\n{parts[0]}",
        ]
    for reply, said in zip(replies[:-1], [*task.turns, *simulated], strict=False):
        parts.append(f"## The agent replied\n{reply}\n\n## The user then said\n{said}")
    return "\n\n".join(parts)


def _tool_uses(answer: Answer) -> tuple[ToolUse, ...]:
    """The calls of every turn, each with its result. A secret that the agent stored is not sent to the judge."""
    events = Masker(answer.secrets).json(answer.events)
    messages = Evidence(answer.text, events=events).messages(history_length(events))
    return tuple(map(_tool_use, calls_with_results(messages)))


def _tool_use(made: CallResult) -> ToolUse:
    call = f"{made.call.name} {json.dumps(made.call.arguments, ensure_ascii=False)}"
    if made.result is None:
        return ToolUse(made.turn, call, "(The call was not run.)")
    text = made.result.text
    return ToolUse(made.turn, call, f"The call failed: {text}" if made.result.is_error else text)
