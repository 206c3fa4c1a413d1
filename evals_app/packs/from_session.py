"""Writing a session's conversation as a scenario that repeats it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import yaml

from evals_app.grading.scalars import Plain, typed
from evals_app.packs.limits import MAX_STAND_IN_CASES, MAX_TURNS
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip, parse_reply_json
from harnesses_app.runtime.layers import ClientTool
from harnesses_app.runtime.messages import Message

REFERENCE_CHARACTERS = 20_000
_RUBRIC = """\
Score high if the answer agrees in substance with the one below, however it is worded.
Score low if it contradicts it, or leaves out its main point."""


def scenario_from(messages: Sequence[Message], client_tools: Mapping[str, ClientTool]) -> str:
    """Write the conversation, up to its last answer, as the YAML of a scenario.

    That answer goes into the judge's rubric. As `expected_output`, it would be shown to the agent.
    """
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
    used = dict.fromkeys(m.answers.name for m in messages if m.answers and not m.is_error)
    scenario = {
        "description": said[0],
        "turns": said[1:],
        "tools": [_stand_in(tool, messages) for tool in client_tools.values()],
        "assertions": [{"type": "tool_called", "name": name} for name in used],
        "optional_eval": {
            "rubric": f"{_RUBRIC}\n\n{clip(messages[-1].text.strip(), REFERENCE_CHARACTERS)}",
            "min_score": 0.7,
        },
    }
    return as_yaml({key: value for key, value in scenario.items() if value})


def as_yaml(fields: Json) -> str:
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _stand_in(tool: ClientTool, messages: Sequence[Message]) -> Json:
    """Write a client tool as a stand-in that replays its recorded results, since a trial has no client."""
    calls = {call.id: call for message in messages for call in message.tool_calls}
    results = [replace(m, answers=calls.get(m.answers.id, m.answers)) for m in messages if m.answers]
    return tool.model_dump(exclude={"type"}) | {"cases": recorded_cases(tool.name, results)}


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


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        # Unquoted, "1e5" would come back as a number, and the rarer line breaks as line feeds or spaces.
        if typed(Plain(text)) != text or not set(text).isdisjoint("\x85\u2028\u2029"):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
