"""Writing values as YAML that the reader gives back unchanged. ruamel.yaml does the layout and the escaping."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from evals_app.grading.scalars import Plain, typed
from evals_app.packs.yaml_text.reader import CURLY_QUOTED, NULLS

# Control characters, and the rarer line breaks, survive only as escapes.
_NEEDS_ESCAPES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_RESOLVER: Any = yaml.resolver.Resolver()


class OneLine(dict[str, Any]):
    """A mapping that is written in braces, wherever it stands."""


@dataclass(frozen=True)
class Layout:
    """How a file indents what stands under a key."""

    mapping_indent: int = 2
    dash_indent: int = 2
    # Whether text with line breaks may be written as a block, under |.
    allows_blocks: bool = True


def written(value: Any, layout: Layout, *, is_flow: bool = False, quote: str = "") -> str:
    """The YAML of a value, with no final line break. `quote` is the sign to put around a single line of text."""
    from ruamel.yaml import YAML, events, tag

    text_tag = tag.Tag(suffix="tag:yaml.org,2002:str")

    def scalar(text: str | None, *, allows_block: bool, quote: str = "") -> Any:
        style = _style(text, allows_block=allows_block, quote=quote)
        return events.ScalarEvent(
            None, text_tag, (True, True), "null" if text is None else str(text), style=style
        )

    def events_of(part: Any, *, is_flow: bool) -> Iterator[Any]:
        if isinstance(part, dict):
            is_flow = is_flow or isinstance(part, OneLine)
            yield events.MappingStartEvent(None, None, implicit=True, flow_style=is_flow)
            for key, item in part.items():
                yield scalar(key, allows_block=False)
                yield from events_of(item, is_flow=is_flow)
            yield events.MappingEndEvent()
        elif isinstance(part, list):
            yield events.SequenceStartEvent(None, None, implicit=True, flow_style=is_flow)
            for item in part:
                # A list inside a list reads better in brackets than behind two dashes.
                yield from events_of(item, is_flow=is_flow or isinstance(item, list))
            yield events.SequenceEndEvent()
        else:
            yield scalar(part, allows_block=layout.allows_blocks and not is_flow, quote=quote)

    writer, output = YAML(pure=True), io.StringIO()
    writer.width = 10**9
    writer.indent(mapping=layout.mapping_indent, sequence=layout.dash_indent + 2, offset=layout.dash_indent)
    start = [events.StreamStartEvent(), events.DocumentStartEvent()]
    writer.emit(
        [*start, *events_of(value, is_flow=is_flow), events.DocumentEndEvent(), events.StreamEndEvent()],
        output,
    )
    return output.getvalue().removesuffix("\n")


def _style(text: str | None, *, allows_block: bool, quote: str) -> str | None:
    """None leaves it to ruamel.yaml, which adds quotes where the syntax needs them."""
    if text is None:
        return None
    if _NEEDS_ESCAPES.search(text):
        return '"'
    if "\n" in text:
        fits_block = not text[0].isspace() and not text.endswith("\n\n")
        return "|" if allows_block and fits_block else '"'
    if typed(Plain(text)) != text:
        return None if isinstance(text, Plain) else quote or '"'
    if quote:
        return quote
    # Other programs would read `no` and `12:30` as something other than text.
    is_text_to_all = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")
    if text in NULLS or not is_text_to_all or CURLY_QUOTED.fullmatch(text) or text[0] in "?:":
        return '"'
    return None
