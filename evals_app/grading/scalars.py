"""Unquoted YAML scalars stay text until a field that holds free-form data asks for their type."""

import json
import re
from typing import Any

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)
_BOOLEANS = {"true": True, "false": False}


class Plain(str):
    """A scalar that was written without quotes."""

    __slots__ = ()


def untyped(value: Any) -> Any:
    """Keep numbers and booleans as text, as they are in an assertion that is written out."""
    if isinstance(value, dict):
        return {key: untyped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [untyped(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def typed(value: Any) -> Any:
    """JSON's reading of unquoted scalars: `0.2` and `true` get a type; `no`, `010` and `12:30` stay text."""
    if isinstance(value, Plain):
        if _JSON_NUMBER.fullmatch(number := re.sub(r"^(-?)\.", r"\g<1>0.", value)):
            return json.loads(number)
        return _BOOLEANS.get(value.lower(), str(value))
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return value
