"""Where each value of a YAML file is written. The parser is the reader's own, so the two agree on every file."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from evals_app.packs.yaml_text.reader import LOADER, scalar_value


@dataclass
class Span:
    """A value, with the offsets of its first character and of the one after its last."""

    kind: Literal["scalar", "alias", "mapping", "list"]
    start: int
    end: int
    # The anchor that it has or, for an alias, the one that it refers to.
    anchor: str | None = None
    value: str | None = None
    # A scalar's quote or block sign.
    style: str = ""
    # Whether it is a mapping or list in brackets.
    is_flow: bool = False
    entries: list["Entry"] = field(default_factory=list)

    @property
    def is_block_collection(self) -> bool:
        return bool(self.entries) and not self.is_flow


@dataclass
class Entry:
    """A key with its value, or an item of a list with its dash."""

    key: str | None
    start: int
    # The offset after the colon or the dash.
    after_sign: int
    value: Span


def read_spans(text: str) -> Span | None:
    """The text must be one that `parse_yaml` accepts, which also limits its depth. None if it holds no value."""
    tokens: Any = yaml.scan(text, LOADER)
    signs = [
        token.start_mark.index
        for token in tokens
        if isinstance(token, yaml.ValueToken | yaml.BlockEntryToken)
    ]
    events: Any = yaml.parse(text, LOADER)

    def after_sign_of(value: Span) -> int:
        index = bisect_left(signs, value.start)
        return signs[index - 1] + 1 if index else 0

    def read(event: Any) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return Span("alias", start, end, event.anchor)
        if isinstance(event, yaml.ScalarEvent):
            style = event.style or ""
            if style in ("|", ">"):
                end = start + _block_length(text[start:end])
            return Span("scalar", start, end, event.anchor, scalar_value(event), style)
        span = Span("list", start, end, event.anchor, is_flow=bool(event.flow_style))
        if isinstance(event, yaml.MappingStartEvent):
            span.kind = "mapping"
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            first = read(event)
            if span.kind == "mapping":
                value = read(next(events))
                key = "null" if first.value is None else str(first.value)
                span.entries.append(Entry(key, first.start, after_sign_of(value), value))
            elif span.is_flow:
                span.entries.append(Entry(None, first.start, first.start, first))
            else:
                span.entries.append(Entry(None, after_sign_of(first) - 1, after_sign_of(first), first))
        closing: Any = event
        span.end = closing.end_mark.index if span.is_flow else span.entries[-1].value.end
        return span

    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            return read(event)
    return None


def _block_length(written: str) -> int:
    """The parser counts the blank lines after a block of text as its own. They are, only if it is marked with +."""
    header = written.partition("\n")[0].partition("#")[0]
    if "+" in header:
        return len(written.rstrip(" ").removesuffix("\n"))
    last_line_end = written.find("\n", len(written.rstrip(" \n")))
    return len(written) if last_line_end < 0 else last_line_end
