"""The prompts of a config, each as the messages that it sends."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evals_app.packs.files import YAML_SUFFIXES
from evals_app.packs.promptfoo.limits import MAX_AGENTS
from evals_app.packs.promptfoo.source import FILE_PREFIX, Lost, Node, names_code, unreadable
from evals_app.packs.promptfoo.templates import Part, parse_template
from evals_app.packs.promptfoo.values import json_of
from harnesses_app.lib.text import parse_json

_FILE_NAME = re.compile(r"\S+\.(txt|md|j2|jsonl?|ya?ml|csv|sh|bash)|\S*\*\S*\.\w+")
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)
_HOSTED = ("portkey://", "langfuse://", "helicone://")
_JSON_LIST = re.compile(r'\[\s*(["{\[\d-]|true|false|null)')
# A whole message that is written as a JSON text by the template itself.
_DUMPED_CONTENT = re.compile(r'("content"\s*:\s*)\{\{([\w. ]{1,100})\|\s*dump\s*\}\}')
_REWRITE = 'Write its messages under "message_templates".'


@dataclass
class Prompt:
    at: Node
    # What the config calls it. It may be empty.
    label: str
    # Each message's role and template.
    messages: list[tuple[str, list[Part]]] = field(default_factory=list)
    is_chat: bool = False
    # Settings that replace the provider's.
    config: dict[str, Node] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)


def read_prompts(written: Node) -> list[Prompt]:
    is_mapping_of_labels = isinstance(written.written, dict) and not {"id", "raw"} & written.written.keys()
    if is_mapping_of_labels:
        labels = written.entries('"prompts"')
        entries = [{"raw": label.holding(raw), "label": label} for raw, label in labels.items()]
    else:
        entries = [_entries(item) for item in written.items()]
    prompts: list[Prompt] = []
    for entry in entries:
        for prompt in _read_entry(entry, written):
            prompts.append(prompt)
            if len(prompts) > MAX_AGENTS:
                raise written.refusal(
                    f"there are more prompts than the limit of {MAX_AGENTS}. Split the config."
                )
    if not prompts:
        raise written.refusal("there is no prompt. Add one.")
    return prompts


def _entries(item: Node) -> dict[str, Node]:
    return {"raw": item} if isinstance(item.written, str) else item.entries("a prompt")


def _read_entry(entry: dict[str, Node], owner: Node) -> Iterator[Prompt]:
    at = entry.get("raw") or entry.get("id")
    if at is None:
        raise owner.refusal('a prompt needs "raw" or "id".')
    naming = entry.get("label") or (entry.get("id") if "raw" in entry else None)
    label = naming.text("a label") if naming else ""
    config = entry["config"].entries('"config"') if "config" in entry else {}
    unknown = entry.keys() - {"raw", "id", "label", "display", "config"}
    lost = [
        f'{entry[key].where}: the prompt\'s "{key}" has no counterpart. Do without it.'
        for key in sorted(unknown)
    ]
    try:
        for node, text, name in _texts(at):
            yield _read_messages(Prompt(node, label or name, config=config, lost=list(lost)), text)
    except Lost as loss:
        yield Prompt(at, label, lost=[*lost, str(loss)])


def _texts(at: Node) -> Iterator[tuple[Node, str, str]]:
    """The text of each prompt that an entry stands for, with its place and the name of its file."""
    written = at.text("a prompt")
    if written.startswith(_HOSTED):
        raise at.lost(f"this prompt is kept by a service, and an import fetches nothing. {_REWRITE}")
    is_one_word = len(written.split()) == 1 and "{{" not in written
    if written.startswith("exec:") or (names_code(written) and (is_one_word or at.names_file)):
        raise unreadable(at, written)
    if not (at.names_file or (is_one_word and _FILE_NAME.fullmatch(written[-300:]))):
        yield at, written, ""
        return
    for path in at.source.find(at, written):
        texts = _texts_in(path, at)
        for number, text in enumerate(texts, 1):
            yield (
                Node(at.source, path, None, text),
                text,
                f"{path.stem} {number}" if len(texts) > 1 else path.stem,
            )


def _texts_in(path: Path, at: Node) -> list[str]:
    source = at.source
    if path.suffix == ".txt":
        return [part.strip() for part in _SEPARATOR.split(source.text(path)) if part.strip()]
    if path.suffix in (".md", ".j2", ".json"):
        return [source.text(path)]
    if path.suffix == ".jsonl":
        return [line for line in source.text(path).split("\n") if line]
    if path.suffix in YAML_SUFFIXES:
        if re.search(r"\{%|:\s+\{\{", source.text(path)) and not source.is_yaml(path):
            raise at.lost(f"{path.name} is YAML only once it is filled in. {_REWRITE}")
        return [json_of(source.data(path).value())]
    raise unreadable(at, path.name)


def _read_messages(prompt: Prompt, text: str) -> Prompt:
    at = prompt.at
    written = [("user", text)]
    try:
        chat = _chat_in(text, at)
        if chat is not None:
            written, prompt.is_chat = chat, True
        prompt.messages = [(role, parse_template(content, at)) for role, content in written]
    except Lost as loss:
        prompt.lost.append(str(loss))
        prompt.messages = [(role, [content]) for role, content in written]
    return prompt


def _chat_in(text: str, at: Node) -> list[tuple[str, str]] | None:
    """The roles and contents of a prompt that is a list of messages, or None for a plain text."""
    if not text.strip():
        raise at.lost(f"this prompt is empty. {_REWRITE}")
    parsed: Any = None
    with suppress(ValueError):
        parsed = parse_json(_DUMPED_CONTENT.sub(r'\1"{{\2}}"', text))
    if parsed is None:
        if text.lstrip().startswith("- role:") or re.match(r'\s*(\[\s*\{\s*["%]|\{\s*")', text):
            raise at.lost(f"this prompt becomes a list of messages only once it is filled in. {_REWRITE}")
        return None
    if not isinstance(parsed, list) or not parsed or not all(map(_is_plain_message, parsed)):
        raise at.lost(
            f'this prompt is JSON, but not a list of messages with only "role" and a text as "content". {_REWRITE}'
        )
    roles = [message["role"] for message in parsed]
    if roles[-1] != "user" or "system" in roles[1:]:
        raise at.lost(
            f"a prompt must end with the user's message, and have a system message only at its start. {_REWRITE}"
        )
    return [(message["role"], _content(message["content"], at)) for message in parsed]


def _is_plain_message(message: Any) -> bool:
    if not isinstance(message, dict) or message.keys() != {"role", "content"}:
        return False
    has_text = isinstance(message["content"], str) and bool(message["content"].strip())
    return has_text and message["role"] in ("system", "user", "assistant")


def _content(written: str, at: Node) -> str:
    """In a prompt's own file, a message may name a file of text."""
    if not written.startswith(FILE_PREFIX) or at.path == at.source.config:
        return written
    if not written.endswith((".txt", ".md", ".j2")):
        raise unreadable(at, written)
    return at.source.text(at.source.locate(at, written))


def is_read_as_messages(text: str) -> bool:
    """Whether promptfoo would take this filled-in prompt for YAML or JSON, and so not send it as one message."""
    trimmed = text.strip()
    is_mapping = trimmed.startswith("{") and trimmed.endswith("}")
    is_list = trimmed.endswith("]") and bool(_JSON_LIST.match(trimmed))
    return is_mapping or is_list or trimmed.startswith("- role:")
