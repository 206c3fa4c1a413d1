"""Reading a scenario's `history`: the messages that came before its description."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals_app.grading.scalars import typed
from evals_app.packs.files import YAML_SUFFIXES
from evals_app.packs.limits import MAX_HISTORY_MESSAGES
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.yaml_text.reader import Document, Location, read_yaml
from harnesses_app.lib.text import Json, parse_json, quoted
from harnesses_app.runtime.chat_format import ChatFormatError, chat_message, read_chat
from harnesses_app.runtime.conversation import exchanges
from harnesses_app.runtime.messages import Message

_WHERE: Location = ("history",)
_SHAPE = "Write a list of messages in OpenAI's chat format, such as {role: user, content: Hello}."


def read_history(document: Document, attachments: Attachments) -> list[Json]:
    written = document.data.get("history") if isinstance(document.data, dict) else None
    if written is None:
        return []
    file = written if isinstance(written, str) else None
    if file is not None and (written := _read_file(document, attachments, file)) is None:
        return []
    try:
        messages = checked_history(_with_typed_arguments(written))
    except ChatFormatError as error:
        where = _WHERE if file or error.index is None else (*_WHERE, error.index)
        advice = _SHAPE if error.index is None else "Correct it, or remove it."
        document.error(where, f"in {quoted(file) if file else 'the history'}, {error}. {advice}")
        return []
    if any(message.role == "system" for message in messages):
        document.warning(
            _WHERE,
            "the history's system messages are left out, since the agent's own prompt is what is tested. "
            'To send one, make it the "system_prompt" of the agent.',
        )
    return [chat_message(message) for message in messages if message.role != "system"]


def checked_history(written: Any) -> list[Message]:
    """Raises ChatFormatError for messages that a provider would refuse, or that would not reach it whole."""
    if isinstance(written, list) and len(written) > MAX_HISTORY_MESSAGES:
        raise ChatFormatError(None, f"the messages are over the limit of {MAX_HISTORY_MESSAGES:,}")
    messages = read_chat(written)
    for index, fault in _faults(messages):
        raise ChatFormatError(index, fault)
    return messages


def _faults(messages: list[Message]) -> Iterator[tuple[int, str]]:
    index = 0
    for first, *results in exchanges(messages):
        answered = [result.answers.id for result in results if result.answers]
        for call in first.tool_calls:
            if answered.count(call.id) != 1:
                yield (
                    index,
                    f'calls {quoted(call.name)}, so exactly one "tool" message with its id must follow',
                )
        if len(answered) > len(first.tool_calls):
            yield index + len(results), "is a tool's result that does not directly follow its call"
        if not (first.text.strip() or first.tool_calls or first.images):
            yield index, 'has no "content"'
        index += 1 + len(results)
    for index, message in enumerate(messages):
        if message.images:
            yield index, 'has an image, and only "fixtures" can hold one'


def _read_file(document: Document, attachments: Attachments, file: str) -> Any:
    """The file's messages, or None once the reason that it has none is reported."""
    if Path(file).suffix.lower() in YAML_SUFFIXES:
        path = attachments.locate(document, _WHERE, file)
        read = path and attachments.count(document, _WHERE, path) and read_yaml(path, document.problems)
        if not read:
            return None
        found = read.data
    elif (text := attachments.text(document, _WHERE, file)) is None:
        return None
    else:
        is_lines = file.lower().endswith(".jsonl")
        try:
            values = [parse_json(part) for part in (text.split("\n") if is_lines else [text]) if part.strip()]
        except ValueError as error:
            document.error(_WHERE, f"{quoted(file)} is not JSON: {error}. Correct it.")
            return None
        found = values[0] if len(values) == 1 else values
    # A logged request holds its messages under this key.
    if isinstance(found, dict):
        found = found.get("messages", [found])
    if not found:
        document.error(_WHERE, f"{quoted(file)} has no messages. {_SHAPE}")
    return found or None


def _with_typed_arguments(written: Any) -> Any:
    """Arguments that YAML gives as a mapping get JSON's types. The messages' own texts stay text."""
    if not isinstance(written, list):
        return written
    return [
        item | {"tool_calls": _typed_calls(item["tool_calls"])}
        if isinstance(item, dict) and isinstance(item.get("tool_calls"), list)
        else item
        for item in written
    ]


def _typed_calls(calls: list[Any]) -> list[Any]:
    return [
        call | {"function": typed(call["function"])}
        if isinstance(call, dict) and "function" in call
        else call
        for call in calls
    ]
