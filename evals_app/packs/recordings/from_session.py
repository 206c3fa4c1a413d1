"""Writing a session's conversation as a scenario that repeats it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from evals_app.packs.limits import MAX_IMAGES, MAX_STAND_IN_CASES, MAX_TURNS
from evals_app.packs.recordings.new_scenarios import Literals, NewFiles, NewScenario
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip, counted, parse_reply_json
from harnesses_app.runtime.layers import ClientTool
from harnesses_app.runtime.messages import Message, ToolCall

REFERENCE_CHARACTERS = 20_000
# The least score that the scenarios which Tackroom writes ask of the judge.
MIN_SCORE = 0.7
_RUBRIC = """\
Score high if the answer agrees in substance with the one below, however it is worded.
Score low if it contradicts it, or leaves out its main point."""


def scenario_from(
    messages: Sequence[Message],
    client_tools: Mapping[str, ClientTool],
    files: NewFiles | None = None,
    *,
    is_answer_right: bool = True,
) -> NewScenario:
    """Write the conversation, up to its last answer, as a scenario. Without `files`, it has no images."""
    answers = [i for i, m in enumerate(messages) if m.role == "agent" and m.text.strip() and not m.tool_calls]
    messages = messages[: answers[-1] + 1] if answers else []
    said = [m.text.strip() for m in messages if m.role == "user" and m.text.strip()]
    if not said:
        raise UserError(
            "There is no answer to save yet. Send a message, and wait for the whole reply. "
            "A reply that was stopped, failed or was empty does not count."
        )
    if len(said) > MAX_TURNS + 1:
        raise UserError(
            f"A scenario has at most {MAX_TURNS + 1} messages, and this conversation has {len(said)}."
        )
    literal, notes = Literals(), list[str]()
    first = next(m for m in messages if m.role == "user" and m.text.strip())
    fixtures = image_fixtures(first, files)
    if left_out := sum(len(m.images) for m in messages if m.role == "user") - len(fixtures):
        notes.append(
            f"left out {counted(left_out, 'image')}. A case keeps only those that were uploaded with its first message."
        )
    tools = [_stand_in(tool, messages) for tool in client_tools.values()]
    fields = {
        "description": literal(said[0]),
        "verbatim": True,
        "fixtures": fixtures,
        "turns": literal(said[1:]),
        "tools": [tool | {"cases": literal(tool["cases"])} for tool in tools],
        "assertions": [{"type": "todo"}],
    }
    if is_answer_right:
        used = dict.fromkeys(m.answers.name for m in messages if m.answers and not m.is_error)
        fields["assertions"] = [{"type": "tool_called", "name": name} for name in used]
        fields["optional_eval"] = judged_against(literal(messages[-1].text))
    return NewScenario(fields | {"inputs": literal.inputs}, notes)


def judged_against(answer: str) -> Json:
    """An `optional_eval` that holds the right answer. As `expected_output`, it would be shown to the agent."""
    return {"rubric": f"{_RUBRIC}\n\n{clip(answer.strip(), REFERENCE_CHARACTERS)}", "min_score": MIN_SCORE}


def image_fixtures(message: Message, files: NewFiles | None) -> list[str]:
    if files is None:
        return []
    paths = [files.add_image(image.url) for image in message.images[:MAX_IMAGES]]
    return [path for path in paths if path]


def _stand_in(tool: ClientTool, messages: Sequence[Message]) -> Json:
    """Write a client tool as a stand-in that replays its recorded results, since a trial has no client."""
    return tool.model_dump(exclude={"type"}) | {"cases": recorded_cases(tool.name, with_arguments(messages))}


def with_arguments(messages: Sequence[Message]) -> list[Message]:
    """The tool results among messages that were read from events, each with the arguments of its call."""
    calls: dict[str, ToolCall] = {}
    results = []
    for message in messages:
        calls |= {call.id: call for call in message.tool_calls}
        if message.answers:
            results.append(replace(message, answers=calls.get(message.answers.id, message.answers)))
    return results


def recorded_cases(name: str, results: Sequence[Message]) -> list[Json]:
    """The cases of a stand-in that replays this tool's results. Of those with the same arguments, the first is kept."""
    cases: dict[str, Json] = {}
    for result in results:
        if result.answers and result.answers.name == name:
            arguments = result.answers.arguments
            cases.setdefault(json.dumps(arguments, sort_keys=True), {"when": arguments} | _outcome(result))
    # A case also fits a call with more arguments, so it must come after that call's own.
    ordered = sorted(list(cases.values())[:MAX_STAND_IN_CASES], key=lambda case: -len(case["when"]))
    return ordered or [{"error": "No result was recorded."}]


def _outcome(result: Message) -> Json:
    if result.is_error:
        return {"error": result.text.strip() or "The tool failed."}
    with suppress(ValueError):
        parsed = parse_reply_json(result.text)
        if isinstance(parsed, dict | list):
            return {"returns": parsed}
    return {"returns": result.text}
