"""Users' JSON Schemas: checked when a pack loads, bounded in time when they run, and never fetched."""

import copy
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from datetime import datetime
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from pydantic_core import from_json, to_json

from harnesses_app.lib.errors import closest
from harnesses_app.lib.patterns import compile_pattern
from harnesses_app.lib.text import Json, clip, quoted

# The others are checked only where optional libraries are installed, so a verdict would depend on the machine.
CHECKED_FORMATS = ("date", "date-time", "email", "ipv4", "ipv6", "uuid")
_ANNOTATIONS = (
    *("$schema", "$id", "id", "$defs", "definitions", "$anchor", "$dynamicAnchor", "$comment"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("then", "else", "minContains", "maxContains", "contentEncoding", "contentMediaType", "contentSchema"),
    *("exclusiveMinimum", "exclusiveMaximum"),
)
_deadline: ContextVar[float] = ContextVar("deadline")


def checked_schema(schema: Json) -> Json:
    """Raises ValueError with the reason."""
    _validator(to_json(schema))
    return schema


def doubts(schema: Json) -> Iterator[str]:
    for part in _parts(schema):
        for key in _unknown_keywords(schema, part):
            yield f"the schema's keyword {quoted(key)} is not known, so it checks nothing."
        if part.get("format", "date") not in CHECKED_FORMATS:
            yield f"the schema's format {quoted(str(part['format']))} is not checked. Add a pattern for it."


def violations(schema: Json, value: Any, patience_s: float) -> str | None:
    """The first few, in words. Raises TimeoutError, and RecursionError."""
    validator = _validator(to_json(schema))
    _deadline.set(time.monotonic() + patience_s)
    try:
        errors = list(islice(validator.iter_errors(value), 3))
    except ArithmeticError:
        return "a number that is too large to compare"
    return "; ".join(f"{error.json_path}: {clip(error.message, 150)}" for error in errors) or None


@lru_cache(maxsize=256)
def _validator(written: bytes) -> Any:
    from jsonschema import SchemaError
    from referencing import Registry

    schema = from_json(written)
    draft = _draft_of(schema)
    try:
        draft.check_schema(schema, format_checker=None)
    except SchemaError as error:
        advice = '. Write the type "null" in quotes' if "None" in error.message else ""
        raise ValueError(
            f"is not a JSON Schema: at {error.json_path}, {clip(error.message, 200)}{advice}"
        ) from None
    _check_parts(schema)
    plain = copy.deepcopy(schema)
    for part in _parts(plain):
        # The library would go over to that draft's own validator, which has no time limit.
        part.pop("$schema", None)
    return _bounded(draft)(plain, registry=Registry(), format_checker=_formats())


def _draft_of(schema: Json) -> Any:
    from jsonschema.validators import Draft3Validator, Draft202012Validator, validator_for

    named = schema.get("$schema")
    draft = validator_for(schema, Draft202012Validator) if isinstance(named, str) else Draft202012Validator
    return Draft202012Validator if draft is Draft3Validator else draft


def _parts(schema: Json) -> list[Json]:
    """The schema, and every schema inside it."""
    parts, dialect = [schema], _dialect(schema)
    for part in parts:
        parts += [inner for inner in dialect.subresources_of(part) if isinstance(inner, dict)]
    return parts


def _dialect(schema: Json) -> Any:
    from referencing.jsonschema import specification_with

    return specification_with(_draft_of(schema).META_SCHEMA["$schema"])


def _unknown_keywords(schema: Json, part: Json) -> list[str]:
    known = _draft_of(schema).VALIDATORS
    return [key for key in part if key not in known and key not in _ANNOTATIONS and not key.startswith("x-")]


def _check_parts(schema: Json) -> None:
    parts = _parts(schema)
    identities = {id(part) for part in parts}
    if all(any(key in part for part in parts) for key in ("patternProperties", "unevaluatedProperties")):
        raise ValueError("has both patternProperties and unevaluatedProperties. Use additionalProperties")
    for part in parts:
        if part is not schema and ("$id" in part or "id" in part):
            raise ValueError(
                'has an id inside it. Put shared parts under "$defs", and refer to "#/$defs/NAME"'
            )
        for key in _unknown_keywords(schema, part):
            if meant := closest(key, _draft_of(schema).VALIDATORS):
                raise ValueError(f'has the unknown keyword {quoted(key)}. Write "{meant}", if that is meant')
        for reference in (part[key] for key in ("$ref", "$dynamicRef", "$recursiveRef") if key in part):
            if id(target := _target(schema, str(reference))) not in identities and not isinstance(
                target, bool
            ):
                raise ValueError(
                    f"refers to {quoted(str(reference))}, which is not a schema inside it. Nothing is fetched: "
                    'put it under "$defs"'
                )
        for pattern in filter(None, [part.get("pattern"), *part.get("patternProperties", ())]):
            try:
                compile_pattern(pattern)
            except ValueError as error:
                raise ValueError(f"has a pattern that {error}") from None


def _target(schema: Json, reference: str) -> Any:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    resolver = Registry().resolver_with_root(_dialect(schema).create_resource(schema))
    try:
        return resolver.lookup(reference).contents if reference.startswith("#") else None
    except (Unresolvable, ValueError, TypeError):
        return None


@cache
def _formats() -> Any:
    from jsonschema import FormatChecker

    checker = FormatChecker(name for name in CHECKED_FORMATS if name != "date-time")
    checker.checks("date-time", ValueError)(
        lambda value: not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None
    )
    return checker


@cache
def _bounded(draft: Any) -> Any:
    """The draft's validator, with patterns on an engine that can time out, and a deadline between keywords."""
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, written: str, value: Any, schema: Json) -> Iterator[Any]:
        if isinstance(value, str) and not _matches(written, value):
            yield ValidationError(f"{value!r} does not match {written!r}")

    def by_pattern(validator: Any, rules: Json, value: Any, schema: Json) -> Iterator[Any]:
        for key in value if isinstance(value, dict) else ():
            for rule in (rule for written, rule in rules.items() if _matches(written, key)):
                yield from validator.descend(value[key], rule, path=key)

    def additional(validator: Any, rule: Any, value: Any, schema: Json) -> Any:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            value = {key: item for key, item in value.items() if not any(_matches(p, key) for p in patterns)}
        named = {"properties": schema.get("properties", {})}
        return draft.VALIDATORS["additionalProperties"](validator, rule, value, named)

    own = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    keywords = {name: _in_time(keyword) for name, keyword in (draft.VALIDATORS | own).items()}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _in_time(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def check(*arguments: Any) -> Any:
        _time_left()
        return keyword(*arguments)

    return check


def _matches(pattern: str, text: str) -> bool:
    return compile_pattern(pattern).search(text, timeout=_time_left()) is not None


def _time_left() -> float:
    if (left := _deadline.get() - time.monotonic()) <= 0:
        raise TimeoutError
    return left
