"""Scenarios' tags as pytest markers."""

import re
from collections.abc import Iterable

import pytest

EVERY_CASE = "tackroom"
# The words of a -m expression, and marks that change how a test runs although they take no arguments.
_RESERVED = {"and", "or", "not", "tryfirst", "trylast", "xdist_group", "asyncio", "anyio", "forked"}
_NOT_IN_EXPRESSIONS = re.compile(r"[^\w.+-]+")
_DECLARATION_WITH_ARGUMENTS = re.compile(r"(\w+)\(")


def register_markers(config: pytest.Config, tags: Iterable[str]) -> dict[str, str]:
    """Declare a marker for each tag, which --strict-markers needs, and return its name by the tag."""
    # A mark with arguments, such as skip(reason) or django_db(transaction), is an order to pytest or a plugin.
    matches = map(_DECLARATION_WITH_ARGUMENTS.match, config.getini("markers"))
    reserved = _RESERVED | {match[1] for match in matches if match}
    names = {}
    for tag in dict.fromkeys(tags):
        name = _NOT_IN_EXPRESSIONS.sub("_", tag)
        if name in reserved or name.startswith("_"):
            name = f"tag_{name}"
        names[tag] = name
        config.addinivalue_line("markers", f"{name}: Tackroom's cases with the tag {tag}")
    return names
