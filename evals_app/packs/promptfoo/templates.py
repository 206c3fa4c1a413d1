"""Reading the part of the Nunjucks template language that can be filled in without running any code."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from evals_app.packs.promptfoo.expressions import Condition, Expression
from evals_app.packs.promptfoo.limits import MAX_DEPTH
from evals_app.packs.promptfoo.source import Node
from evals_app.packs.promptfoo.values import text_of
from harnesses_app.lib.text import quoted

_OPENING = re.compile(r"\{[{%#]")
# promptfoo sends a prompt unfilled if one of its tags is not closed on the line where it opens.
_TAG = re.compile(r"\{\{[^\n]{0,500}?\}\}|\{%[^\n]{0,500}?%\}|\{#[^\n]{0,500}?#\}")
_END_OF_RAW = re.compile(r"\{%\s{0,9}endraw\s{0,9}%\}")
_LOOP = re.compile(r"(\w+)\s+in\s(.+)")
_ADVICE = "Write the text that it should give."


@dataclass
class Printed:
    tag: str
    expression: Expression


@dataclass
class Choice:
    tag: str
    # The last one's condition is None if it is an `else`.
    branches: list[tuple[Condition | None, list["Part"]]]


@dataclass
class Loop:
    tag: str
    name: str
    items: Expression
    body: list["Part"] = field(default_factory=list)


Piece = Printed | Choice | Loop
Part = str | Piece


def parse_template(text: str, at: Node) -> list[Part]:
    at.source.spend(at, characters=len(text))
    if "{" not in text:
        return [text]
    at.source.spend(at, steps=text.count("{"))
    try:
        return _parsed(text)
    except ValueError as error:
        raise at.lost(f"{error}. {_ADVICE}") from None


@lru_cache(maxsize=256)
def _parsed(text: str) -> list[Part]:
    top: list[Part] = []
    open_blocks: list[Choice | Loop] = []
    for is_tag, written in _tokens(text):
        parts = _body(open_blocks[-1]) if open_blocks else top
        if not is_tag:
            parts.append(written)
            continue
        try:
            _add_tag(written, parts, open_blocks)
        except ValueError as error:
            raise ValueError(f"{quoted(written)} {error}") from None
    if open_blocks:
        raise ValueError(f"{quoted(open_blocks[-1].tag)} is never ended")
    return top


def _tokens(text: str) -> Iterator[tuple[bool, str]]:
    """Each tag and each text between tags, without the white space that a dash in a tag removes."""
    position, trims_start = 0, False
    while opening := _OPENING.search(text, position):
        tag = _TAG.match(text, opening.start())
        if tag is None:
            raise ValueError(
                f"the tag that starts with {quoted(text[opening.start() :], 20)} is not closed on its line"
            )
        before = text[position : tag.start()]
        before = before.lstrip() if trims_start else before
        yield False, before.rstrip() if tag[0][2] == "-" else before
        position, trims_start = tag.end(), tag[0][-3] == "-"
        if tag[0][1] == "%" and tag[0][2:-2].strip() == "raw" and (end := _END_OF_RAW.search(text, position)):
            yield False, text[position : end.start()]
            position = end.end()
        elif tag[0][1] != "#":
            yield True, tag[0]
    yield False, text[position:].lstrip() if trims_start else text[position:]


def _body(block: Choice | Loop) -> list[Part]:
    return block.body if isinstance(block, Loop) else block.branches[-1][1]


def _add_tag(tag: str, parts: list[Part], open_blocks: list[Choice | Loop]) -> None:
    inside = tag[2:-2].removeprefix("-").removesuffix("-").strip()
    keyword, _, rest = inside.partition(" ")
    block = open_blocks[-1] if open_blocks else None
    if tag[1] == "{":
        parts.append(Printed(tag, Expression.parse(inside)))
    elif keyword in ("if", "for"):
        if len(open_blocks) >= MAX_DEPTH:
            raise ValueError(f"nests deeper than the limit of {MAX_DEPTH} levels")
        open_blocks.append(_opened(tag, keyword, rest))
        parts.append(open_blocks[-1])
    elif isinstance(block, Choice) and (keyword in ("elif", "elseif") or inside == "else"):
        block.branches.append((None if inside == "else" else Condition.parse(rest), []))
    elif block and inside == ("endif" if isinstance(block, Choice) else "endfor"):
        open_blocks.pop()
    else:
        raise ValueError("is not a tag that an import can fill in here")


def _opened(tag: str, keyword: str, rest: str) -> Choice | Loop:
    if keyword == "if":
        return Choice(tag, [(Condition.parse(rest), [])])
    loop = _LOOP.fullmatch(rest.strip())
    if loop is None:
        raise ValueError("is not a loop over a list")
    return Loop(tag, loop[1], Expression.parse(loop[2]))


def rendered(parts: list[Part], variables: Mapping[str, Any], at: Node) -> str:
    texts = []
    for part in parts:
        try:
            text = part if isinstance(part, str) else _rendered_piece(part, variables, at)
        except ValueError as error:
            raise at.lost(f"{quoted(getattr(part, 'tag', ''))} {error}. {_ADVICE}") from None
        at.source.spend(at, characters=len(text))
        texts.append(text)
    return "".join(texts)


def _rendered_piece(piece: Piece, variables: Mapping[str, Any], at: Node) -> str:
    if isinstance(piece, Printed):
        return text_of(piece.expression.value(variables))
    if isinstance(piece, Choice):
        for condition, body in piece.branches:
            at.source.spend(at)
            if condition is None or condition.holds(variables):
                return rendered(body, variables, at)
        return ""
    items = piece.items.value(variables)
    if not isinstance(items, list | None):
        raise ValueError("loops over something other than a list")
    texts = []
    for index, item in enumerate(items or ()):
        at.source.spend(at, steps=5)
        count = len(items or ())
        loop = {
            "index": index + 1,
            "index0": index,
            "first": index == 0,
            "last": index == count - 1,
            "length": count,
        }
        loop |= {"revindex": count - index, "revindex0": count - index - 1}
        texts.append(rendered(piece.body, ChainMap({piece.name: item, "loop": loop}, variables), at))  # type: ignore[arg-type]
    return "".join(texts)
