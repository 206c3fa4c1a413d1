"""A test's variables: the combinations that its lists stand for, and the values that promptfoo gives them."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from evals_app.packs.files import YAML_SUFFIXES
from evals_app.packs.promptfoo.source import FILE_PREFIX, Lost, Node, names_code, unreadable
from evals_app.packs.promptfoo.suite import Entry, check_count
from evals_app.packs.promptfoo.values import json_of, scalar_of, text_of
from harnesses_app.lib.text import Json

_REFERENCE = re.compile(r"\{\{\s{0,9}(\w{1,200})\s{0,9}\}\}")
_TAG = re.compile(r"\{[{%#]")
# promptfoo fills in one reference of each variable in a pass.
_PASSES = 5
_NOT_TEXT = re.compile(
    r"\.(pdf|png|jpe?g|gif|bmp|webp|svg|tiff?|ico|avif|hei[cf]|mp[34]|webm|ogg|mov|avi|wmv|mkv|m4[av]|wav|aac|flac|wma|aiff|opus)$",
    re.IGNORECASE,
)


def combinations(test: Entry, cases_so_far: int) -> Iterator[dict[str, Node]]:
    """A list that starts with a text, and a pattern of files, give a case for each of their items."""
    if test.is_set("disableVarExpansion"):
        choices = [[node] for node in test.variables.values()]
    else:
        choices = [_choices(node) for node in test.variables.values()]
    check_count(cases_so_far + math.prod(map(len, choices)), test.at)
    for chosen in product(*choices):
        yield dict(zip(test.variables, chosen, strict=True))


def _choices(node: Node) -> list[Node]:
    written = node.written
    if isinstance(written, list) and written and isinstance(scalar_of(written[0]), str):
        return node.items()
    if node.names_file and "*" in written:
        try:
            return [node.holding(f"{FILE_PREFIX}{path}") for path in node.source.find(node, written)]
        except Lost:
            # Reading the variable reports it.
            return [node]
    return [node]


def read_variables(written: dict[str, Node], lost: list[str]) -> Json:
    """A variable that cannot be read is empty, and is added to `lost`."""
    variables: Json = {}
    for name, node in written.items():
        try:
            value = _value_of(node)
        except Lost as loss:
            value = ""
            lost.append(str(loss))
        node.source.spend(node, characters=len(value) if isinstance(value, str) else 0)
        variables[name] = value.removesuffix("\n") if isinstance(value, str) else value
    templated = [name for name, value in variables.items() if isinstance(value, str) and _TAG.search(value)]
    for _ in range(_PASSES):
        for name in templated:
            _fill_first_reference(name, variables, written[name])
    for name in templated:
        # A reference to a variable that does not exist is sent as it is.
        rest = _REFERENCE.sub(lambda match: match[0] if match[1] in variables else "", variables[name])
        if _TAG.search(rest):
            lost.append(
                f'{written[name].where}: promptfoo fills in the variable "{name}" as a template. '
                "Write the text that it should have."
            )
    return variables


def _fill_first_reference(name: str, variables: Json, at: Node) -> None:
    text = variables[name]
    at.source.spend(at, characters=len(text))
    match = _REFERENCE.search(text)
    if match and isinstance(variables.get(match[1]), str | int | float):
        value = text_of(variables[match[1]])
        at.source.spend(at, characters=len(value))
        variables[name] = text[: match.start()] + value + text[match.end() :]


def _value_of(node: Node) -> object:
    written, source = node.written, node.source
    if isinstance(written, str) and written.startswith("package:"):
        raise unreadable(node, written)
    if not node.names_file:
        return node.value()
    if names_code(written):
        raise unreadable(node, written)
    if _NOT_TEXT.search(written):
        name = Path(written).name
        raise node.lost(
            f'{name} is not a file of text. Write out its text, or attach an image under "fixtures".'
        )
    path = source.locate(node, written)
    if path.suffix in YAML_SUFFIXES:
        return json_of(source.data(path).value())
    return source.text(path).strip()
