"""Reading a scenario's `state`: the data that its tools read and change."""

import json
from pathlib import Path
from typing import Any

from evals_app.grading.scalars import typed
from evals_app.packs.files import YAML_SUFFIXES, read_text
from evals_app.packs.limits import MAX_TEXT_BYTES, MAX_YAML_DEPTH
from evals_app.packs.pack import digest_of
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.code_checks import written_assertions, written_code_tools
from evals_app.packs.validation import describe
from evals_app.packs.yaml_text.reader import Document, read_yaml
from harnesses_app.lib.text import is_deeper_than, parse_json, quoted

_WHERE = ("state",)


def read_state(document: Document, attachments: Attachments, texts: dict[str, str]) -> str | None:
    """Add the state to `texts` as JSON, and return its key there."""
    written = document.data.get("state") if isinstance(document.data, dict) else None
    if written is None:
        for where, _ in written_assertions(document.data, ("state_match",)):
            document.error(where, 'state_match has nothing to check, as the scenario has no "state". Add it.')
        return None
    if not any(written_code_tools(document.data)):
        document.error(_WHERE, 'no tool can read or change the state. Give a tool an "entrypoint".')
    if isinstance(written, dict):
        return _store(typed(written), *document.place(_WHERE), document.problems, texts)
    if not isinstance(written, str):
        document.error(_WHERE, f'"state" is {describe(written)}. Write a mapping, or the path of a file.')
        return None
    if not written.lower().endswith((".json", *YAML_SUFFIXES)):
        document.error(
            _WHERE, f"{quoted(written)} is not a .json or .yaml file. Name one, or write a mapping."
        )
        return None
    path = attachments.locate(document, _WHERE, written)
    if path is None or not attachments.count(document, _WHERE, path):
        return None
    if path not in attachments.state_keys:
        attachments.state_keys[path] = _read_file(path, document.problems, texts)
    return attachments.state_keys[path]


def _read_file(path: Path, problems: Problems, texts: dict[str, str]) -> str | None:
    if path.suffix.lower() in YAML_SUFFIXES:
        document = read_yaml(path, problems)
        return None if document is None else _store(typed(document.data), path, 1, problems, texts)
    text = read_text(path, MAX_TEXT_BYTES, problems)
    if text is None:
        return None
    try:
        state = parse_json(text)
    except json.JSONDecodeError as error:
        problems.error(path, error.lineno, f"invalid JSON: {error.msg}, at column {error.colno}. Correct it.")
    except ValueError as error:
        problems.error(path, None, f"invalid JSON: {error}. Correct it.")
    else:
        return _store(state, path, 1, problems, texts)
    return None


def _store(state: Any, path: Path, line: int, problems: Problems, texts: dict[str, str]) -> str | None:
    if not isinstance(state, dict):
        problems.error(
            path, line, f"a state must be a mapping, but is {describe(state)}. Put it under a key."
        )
        return None
    if is_deeper_than(state, MAX_YAML_DEPTH):
        problems.error(path, line, f"the state nests deeper than the limit of {MAX_YAML_DEPTH}. Flatten it.")
        return None
    try:
        # Written anew, so that the file's layout has no part in the task's digest.
        text = json.dumps(state, separators=(",", ":"), allow_nan=False)
    except ValueError:
        problems.error(path, line, "the state holds a number that is too large. Put it in quotes.")
        return None
    key = digest_of(text)
    texts[key] = text
    return key
