"""One of promptfoo's assertions as it is written, with its value as one case fills it."""

from dataclasses import dataclass
from typing import Any

from evals_app.packs.promptfoo.placeholders import Filler, escaped
from evals_app.packs.promptfoo.source import DATA_SUFFIXES, Lost, Node, unreadable
from evals_app.packs.promptfoo.values import scalar_of, text_of
from harnesses_app.lib.text import quoted


@dataclass
class WrittenCheck:
    at: Node
    entries: dict[str, Node]
    filler: Filler
    # The test's options, which may name the judge.
    options: dict[str, Node]

    def __post_init__(self) -> None:
        if "type" not in self.entries:
            raise self.at.refusal('an assertion needs a "type".')
        self.type = self.entries["type"].text('"type"')
        self.kind = self.type.removeprefix("not-")
        self.is_negated = self.kind != self.type

    def lost(self, message: str) -> Lost:
        value = self.entries.get("value")
        has_text = value is not None and isinstance(value.written, str)
        shown = f" {quoted(value.written, 60)}" if value and has_text else ""
        return self.at.lost(f"the check {self.type}{shown} {message}")

    def number(self, key: str) -> float | None:
        return self.entries[key].number(key) if key in self.entries else None

    def share(self, default: float) -> float:
        """Its threshold, as a score."""
        threshold = self.number("threshold")
        if threshold is not None and not 0 <= threshold <= 1:
            raise self.lost(
                "has a threshold that is not from 0 to 1. Write the check again with one that is."
            )
        return default if threshold is None else threshold

    @property
    def value_node(self) -> Node:
        if "value" not in self.entries:
            raise self.lost('has no "value". Write the check again with one.')
        return self.entries["value"]

    def value(self) -> Any:
        """The value with its file read and its templates filled in."""
        node = self.value_node
        if isinstance(node.written, list):
            return [self._filled(item) for item in node.items()]
        return self._filled(node)

    def _filled(self, node: Node) -> Any:
        source = node.source
        if not node.names_file:
            value = node.value()
            return self.filler.text(value, node) if isinstance(value, str) else value
        if node.written.endswith(DATA_SUFFIXES):
            return source.loaded(node).value()
        # In a file of tests, promptfoo puts a file's text in place of its name before anything else.
        is_in_place = node.path != source.config and node.path.suffix != ".csv"
        if not node.written.endswith((".txt", ".md") if is_in_place else ".txt"):
            raise unreadable(node, node.written)
        text = source.text(source.locate(node, node.written))
        return self.filler.text(text, node) if is_in_place else text.strip()

    def text(self, value: Any) -> str:
        if isinstance(value, dict | list) or value is None or not text_of(value):
            raise self.lost("has a value that is empty, or is not text. Write the check again with a text.")
        return text_of(value)

    def template(self) -> str:
        """The value as a text whose variables have become placeholders."""
        node, text = self.value_node, self.text(self.value())
        if node.names_file or not isinstance(scalar_of(node.written), str):
            return escaped(text)
        return self.filler.template(str(node.written), node)
