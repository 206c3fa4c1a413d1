"""Writing a recorded conversation as a scenario that starts at its last user message."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evals_app.packs.limits import (
    MAX_HISTORY_MESSAGES,
    MAX_RECORDED_MESSAGES,
    MAX_STAND_INS,
    MAX_YAML_BYTES,
    MIB,
)
from evals_app.packs.problems import Problems, shown
from evals_app.packs.recordings.from_session import image_fixtures, judged_against, recorded_cases
from evals_app.packs.recordings.new_scenarios import BRACE, Literals, NewFiles, NewScenario
from evals_app.packs.recordings.trace_files import RecordedConversation, read_trace_file
from evals_app.packs.tool_schema import StandInEntry
from evals_app.packs.yaml_text.reader import parse_yaml
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip, counted, quoted, strings_in
from harnesses_app.runtime.chat_format import chat_message
from harnesses_app.runtime.messages import Message

PERSONAL_DATA = (
    "Traces hold personal data. Read the scenario, and remove what must not be shared or committed."
)
_COMMENTS = {
    "": PERSONAL_DATA,
    "history": "What was said before the last user message.",
    "description": "The last user message. It is sent with nothing added.",
    "inputs": f'Keeps recorded braces as text: {{{BRACE}}} is sent as "{{".',
    "tools": "Stand-ins that replay the recorded results. Remove them if the agent brings its own tools.",
    "assertions": "TODO: replace this with what a good answer must do. Until then, every trial is an error.",
}


def import_trace(path: Path, trace_id: str | None = None) -> NewScenario:
    """Raises UserError."""
    return scenario_from_record(read_trace_file(path, trace_id), shown(path))


def scenario_from_record(
    recorded: RecordedConversation, name: str, files: NewFiles | None = None, *, is_answer_right: bool = False
) -> NewScenario:
    """Messages call the record by `name`. Without `files`, the scenario has no images. Raises UserError."""
    if len(recorded.messages) > MAX_RECORDED_MESSAGES:
        limit = f"{MAX_RECORDED_MESSAGES:,} messages and tool results"
        raise UserError(f"{name}: the conversation is over the limit of {limit}. Remove the oldest.")
    notes = list(recorded.notes)
    messages = _sendable(recorded.messages, notes)
    last = max((index for index, message in enumerate(messages) if message.role == "user"), default=None)
    if last is None or not messages[last].text.strip():
        raise UserError(f"{name}: the conversation has no last user message with text. Add one.")
    history = [message for message in messages[:last] if not _is_empty(message)]
    if len(history) > MAX_HISTORY_MESSAGES:
        raise UserError(
            f"{name}: the history is over the limit of {MAX_HISTORY_MESSAGES:,} messages. Remove the oldest."
        )
    fixtures = image_fixtures(messages[last], files)
    if images := sum(len(message.images) for message in recorded.messages) - len(fixtures):
        notes.append(
            f'left out {counted(images, "image or file", "images or files")}. Add what is needed to "fixtures".'
        )
    # The first case that fits decides, so this turn's results go before the history's.
    results = [m for m in (*recorded.results, *messages[last:], *reversed(history)) if m.answers]
    literal = Literals()
    fields: Json = {
        "history": [_without_nulls(chat_message(message)) for message in history],
        "description": literal(messages[last].text),
        "verbatim": True,
        "fixtures": fixtures,
        "inputs": literal.inputs,
        "tools": [tool | {"cases": literal(tool["cases"])} for tool in _stand_ins(recorded, results, notes)],
    }
    answer = recorded.last_answer.strip()
    if is_answer_right and answer:
        fields["optional_eval"] = judged_against(literal(answer))
    else:
        fields["assertions"] = [{"type": "todo"}]
    if is_answer_right and not answer:
        notes.append("the conversation does not end with an answer, so there is none to compare with.")
    scenario = NewScenario(fields, notes, _COMMENTS)
    _check_size(scenario, name)
    return scenario


def _is_empty(message: Message) -> bool:
    return not (message.text.strip() or message.tool_calls or message.answers)


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _sendable(recorded: list[Message], notes: list[str]) -> list[Message]:
    """The messages as a provider takes them: each call is directly followed by its one result."""
    messages: list[Message] = []
    unpaired = 0
    results = {index for index, message in enumerate(recorded) if message.answers}
    for index, message in enumerate(recorded):
        if message.role not in ("user", "agent"):
            continue
        answered: list[Message] = []
        for call in message.tool_calls:
            at = _result_index(recorded, index, results, call.id, call.name)
            if at is None:
                unpaired += any(later.role == "user" for later in recorded[index:])
                continue
            results.remove(at)
            if any(result.answers and result.answers.id == call.id for result in answered):
                call = replace(call, id=f"{call.id}_{at}")
            answered.append(replace(recorded[at], answers=call))
        calls = tuple(result.answers for result in answered if result.answers)
        messages += [replace(message, tool_calls=calls), *answered]
    if system := sum(message.role == "system" for message in recorded):
        notes.append(
            f"left out {counted(system, 'system message')}, since the agent's own prompt is what is tested."
        )
    if unpaired := unpaired + len(results):
        notes.append(
            f"left out {counted(unpaired, 'tool call or result', 'tool calls or results')} that had no partner."
        )
    return messages


def _result_index(
    messages: list[Message], after: int, unused: set[int], call_id: str, name: str
) -> int | None:
    for index in range(after + 1, len(messages)):
        # Some servers give the calls of every reply the same ids.
        if any(call.id == call_id for call in messages[index].tool_calls):
            break
        written = messages[index].answers
        if (
            index in unused
            and written
            and (written.id == call_id or (not written.id and written.name in ("", name)))
        ):
            return index
    return None


def _stand_ins(recorded: RecordedConversation, results: list[Message], notes: list[str]) -> list[Json]:
    defined = {
        definition["name"]: definition for definition in filter(None, map(_definition, recorded.tools))
    }
    called = [result.answers.name for result in results if result.answers]
    if not recorded.tools and called:
        notes.append(
            "the tools' definitions were not recorded. Add their descriptions, and check their parameters."
        )
    names = list(dict.fromkeys([*called, *defined]))
    tools = []
    for name in names:
        # Such a call was a mistake of the model's, or that of another agent inside a tool.
        if recorded.tools and name not in defined:
            notes.append(
                f"{quoted(name)} has no stand-in, because it is not among the tools that the model was offered."
            )
            continue
        cases = recorded_cases(name, results)
        guessed = {
            "type": "object",
            "properties": {key: {} for case in cases for key in case.get("when", ())},
        }
        tool = {"name": name, "parameters": guessed}
        if not _is_valid(tool):
            notes.append(f"{quoted(name)} has no stand-in, because providers do not allow such a name.")
            continue
        if name in defined and _is_valid(defined[name]):
            tool = defined[name]
        elif name in defined:
            notes.append(
                f"the definition of {quoted(name)} is not valid, so its parameters come from its calls."
            )
        tools.append(tool | {"cases": cases})
    if len(tools) > MAX_STAND_INS:
        notes.append(
            f"left out {counted(len(tools) - MAX_STAND_INS, 'tool')}, over the limit of {MAX_STAND_INS}."
        )
    return tools[:MAX_STAND_INS]


def _definition(written: Any) -> Json | None:
    if isinstance(written, dict) and isinstance(written.get("function"), dict):
        written = written["function"]
    if not (isinstance(written, dict) and isinstance(written.get("name"), str)):
        return None
    description = clip(str(written.get("description") or ""), 10_240)
    parameters = written.get("parameters") or written.get("input_schema")
    return _without_nulls(
        {"name": written["name"], "description": description or None, "parameters": parameters}
    )


def _is_valid(tool: Json) -> bool:
    try:
        StandInEntry.model_validate(tool | {"returns": ""})
    except ValidationError:
        return False
    return True


def _check_size(scenario: NewScenario, name: str) -> None:
    problems = Problems()
    # Writing YAML is slow, so texts that cannot fit are not written.
    can_fit = sum(map(len, strings_in(scenario.fields))) <= MAX_YAML_BYTES
    text = scenario.text if can_fit else ""
    if not can_fit or len(text.encode()) > MAX_YAML_BYTES:
        fault = f"it is over the limit of {MAX_YAML_BYTES // MIB} MiB."
    elif parse_yaml(text, Path(name), problems) is None:
        fault = problems.errors[0].message
    else:
        return
    raise UserError(f"{name}: its scenario could not be read: {fault} Shorten the recorded messages.")
