"""The files that `tackroom init` writes."""

import json
import re
from pathlib import Path

from evals_app.packs.json_schemas import FILES, json_schema
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.runtime.providers.choice import parse_model
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.providers.table import PROVIDERS

_AGENT = """\
# yaml-language-server: $schema=../.schemas/agent.json
id: {agent}
role: Library assistant
goal: Answer members' questions correctly and briefly.
backstory: You answer from the notes that you are given, and say so when they do not cover a question.
{model}
"""
_MANIFEST = """\
# yaml-language-server: $schema=../../.schemas/manifest.json
agent_provider_id: {agent}
"""
_SCENARIO = """\
# yaml-language-server: $schema=../../../.schemas/scenario.json
description: For how many days may a member borrow a book? Answer in one sentence.
expected_output: The number of days, from the lending rules.
fixtures:
  - ../fixtures/lending_rules.txt
assertions:
  - type: contains_any
    values: ["21", "twenty-one"]
  - type: max_chars
    value: 600
# To have a model score the answer as well:
# optional_eval:
#   rubric: Friendly, and adds nothing that the rules do not say.
#   min_score: 0.7
"""
_FIXTURE = "Members may borrow a book for 21 days.\nThe library is closed on Sundays.\n"


def write_starter(folder: Path, agent_id: str, model: str | None) -> list[Path]:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", agent_id, re.ASCII):
        raise UserError(f'"{agent_id}" cannot name a folder. Use up to 64 letters, digits, dots, - and _.')
    model_line = f"# model: {EXAMPLE_MODEL}"
    if model is not None:
        model_line = f"model: {json.dumps(parse_model(model, PROVIDERS).label, ensure_ascii=False)}"
    agent = json.dumps(agent_id) if agent_id.lower() == "null" else agent_id
    pack = folder / "harnesses" / agent_id
    files = {
        folder / "agent_providers" / f"{agent_id}.yaml": _AGENT.format(agent=agent, model=model_line),
        pack / "harness.yaml": _MANIFEST.format(agent=agent),
        pack / "scenarios" / "loan_period.yaml": _SCENARIO,
        pack / "fixtures" / "lending_rules.txt": _FIXTURE,
    }
    if taken := next((path for path in files if path.exists()), None):
        raise Conflict(f"{taken} already exists, so nothing was written. Choose another id with --agent.")
    schemas = {folder / ".schemas" / f"{kind}.json": json_schema(kind) for kind in FILES}
    files |= {path: text for path, text in schemas.items() if not path.exists()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return list(files)
