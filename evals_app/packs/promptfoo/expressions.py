"""The expressions that an imported template may hold: a variable, its parts, and a few filters."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.promptfoo.values import is_true, json_of, text_of
from harnesses_app.lib.text import parse_json

_NAME = r"[^\W\d]\w*"
_LITERAL = r"""'[^'\\]*'|"(?:[^"\\]|\\[nt"\\])*"|[0-9]{1,9}"""
_STEP = re.compile(rf"\.({_NAME})|\[\s*({_LITERAL})\s*\]")
_FILTER = re.compile(rf"\s*\|\s*({_NAME})(?:\(\s*({_LITERAL})?\s*\))?")
_START = re.compile(rf"{_LITERAL}|{_NAME}")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
# promptfoo gives these their values while it runs.
_RUN_TIME_NAMES = ("_conversation", "__evalId", "__evalStepId", "__repeatIndex")


def _as_text(change: Callable[[str], str]) -> Callable[[Any], str]:
    def changed(value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError("gives a filter something other than text")
        return change(value)

    return changed


def _joined(value: Any, separator: Any = "") -> str:
    if not isinstance(value, list):
        raise ValueError("joins something other than a list")
    if len(value) * len(text_of(separator)) > MAX_TEXT_BYTES:
        raise ValueError("makes a text that is too long")
    return text_of(separator).join(map(text_of, value))


def _length(value: Any) -> int:
    if isinstance(value, str):
        return len(value.encode("utf-16-le", "replace")) // 2
    return len(value) if isinstance(value, list | dict) else 0


def _or_else(value: Any, fallback: Any = None) -> Any:
    return fallback if value is None else value


def _loaded(value: Any) -> Any:
    try:
        return parse_json(value)
    except (ValueError, TypeError):
        raise ValueError("loads something that is not JSON") from None


_FILTERS: dict[str, Callable[..., Any]] = {
    "upper": _as_text(str.upper),
    "lower": _as_text(str.lower),
    "capitalize": _as_text(lambda text: text[:1].upper() + text[1:].lower()),
    "trim": _as_text(str.strip),
    "safe": lambda value: value,
    "dump": lambda value: None if value is None else json_of(value),
    "load": _loaded,
    "length": _length,
    "join": _joined,
    "default": _or_else,
}
_TAKE_AN_ARGUMENT = ("join", "default")
_MOST_FILTERS = 5


def _literal(written: str) -> Any:
    if written.startswith('"'):
        return parse_json(written)
    return written[1:-1] if written.startswith("'") else int(written)


@dataclass(frozen=True)
class Expression:
    # None if it starts with a constant.
    name: str | None
    constant: Any
    steps: tuple[Any, ...]
    filters: tuple[tuple[str, tuple[Any, ...]], ...]

    @classmethod
    def parse(cls, written: str) -> "Expression":
        """Raises ValueError with the reason."""
        written = written.strip()
        start = _START.match(written)
        if start is None:
            raise ValueError("is not a variable with filters")
        position, steps, filters = start.end(), [], []
        while step := _STEP.match(written, position):
            steps.append(step[1] or _literal(step[2]))
            position = step.end()
        while used := _FILTER.match(written, position):
            if used[1] not in _FILTERS or (used[2] and used[1] not in _TAKE_AN_ARGUMENT):
                raise ValueError(f'has a use of the filter "{used[1]}" that an import does not know')
            filters.append((used[1], (_literal(used[2]),) if used[2] else ()))
            position = used.end()
        if position < len(written) or len(filters) > _MOST_FILTERS:
            raise ValueError("is more than a variable with a few filters")
        first = start[0]
        if first == "env":
            raise ValueError("reads the environment, whose values an import never writes down")
        if first in _RUN_TIME_NAMES:
            raise ValueError("has a value only while promptfoo runs")
        if first.isidentifier() and first not in _CONSTANTS:
            return cls(first, None, tuple(steps), tuple(filters))
        constant = _CONSTANTS[first] if first in _CONSTANTS else _literal(first)
        return cls(None, constant, tuple(steps), tuple(filters))

    def value(self, variables: Mapping[str, Any]) -> Any:
        """Raises ValueError with the reason."""
        value = variables.get(self.name) if self.name else self.constant
        for step in self.steps:
            value = _part(value, step)
        for name, arguments in self.filters:
            value = _FILTERS[name](value, *arguments)
        return value


def _part(value: Any, step: Any) -> Any:
    if isinstance(value, dict):
        return value.get(str(step))
    if not isinstance(value, list | str):
        return None
    if step == "length":
        return _length(value)
    return value[step] if isinstance(step, int) and step < len(value) else None


@dataclass(frozen=True)
class Condition:
    """An expression, its negation, or a comparison of two."""

    left: Expression
    right: Expression | None
    is_negated: bool

    @classmethod
    def parse(cls, written: str) -> "Condition":
        left, *rest = re.split(r"(==|!=)", written, maxsplit=1)
        if rest:
            return cls(Expression.parse(left), Expression.parse(rest[1]), is_negated=rest[0] == "!=")
        left = left.strip()
        return cls(Expression.parse(left.removeprefix("not ")), None, is_negated=left.startswith("not "))

    def holds(self, variables: Mapping[str, Any]) -> bool:
        left = self.left.value(variables)
        if self.right is None:
            return is_true(left) != self.is_negated
        right = self.right.value(variables)
        are_comparable = type(left) is type(right) and not isinstance(left, list | dict)
        if not (are_comparable or left is None or right is None):
            raise ValueError("compares values of different kinds")
        return bool(left == right) != self.is_negated
