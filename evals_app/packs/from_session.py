"""A conversation, written as a scenario that asks for it again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import yaml

from evals_app.packs.limits import MAX_STAND_IN_CASES, MAX_TURNS
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip, parse_json
from harnesses_app.runtime.layers import ClientTool
from harnesses_app.runtime.messages import Message

REFERENCE_CHARACTERS = 20_000
_RUBRIC = """\
Score high if the answer agrees in substance with the one below, however it is worded.
Score low if it contradicts it, or leaves out its main point."""


def scenario_from(messages: Sequence[Message], client_tools: Mapping[str, ClientTool]) -> str:
    """Up to the last answer. That answer goes to the judge alone: `expected_output` would show it to the agent."""
    answers = [i for i, m in enumerate(messages) if m.role == "agent" and m.text.strip() and not m.tool_calls]
    messages = messages[: answers[-1] + 1] if answers else []
    said = [m.text.strip() for m in messages if m.role == "user" and m.text.strip()]
    if not said:
        raise UserError("There is no answer to save yet. Send a message, and wait for the reply.")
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
    written = {key: value for key, value in scenario.items() if value}
    return yaml.dump(written, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _stand_in(tool: ClientTool, messages: Sequence[Message]) -> Json:
    """A trial has no client, so the results that the client gave are replayed."""
    arguments = {call.id: call.arguments for message in messages for call in message.tool_calls}
    results = [
        (arguments.get(m.answers.id, {}), m) for m in messages if m.answers and m.answers.name == tool.name
    ]
    cases = [{"when": when} | _outcome(result) for when, result in results[:MAX_STAND_IN_CASES]]
    return tool.model_dump(exclude={"type"}) | {"cases": cases or [{"error": "No result was recorded."}]}


def _outcome(result: Message) -> Json:
    if result.is_error:
        return {"error": result.text.strip() or "The tool failed."}
    with suppress(ValueError):
        if isinstance(parsed := parse_json(result.text), dict | list):
            return {"returns": parsed}
    return {"returns": result.text}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
