"""The assertions that Tackroom has itself: those on text, JSON, time, cost and similarity."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evals_app.grading import user_schemas
from evals_app.packs.problems import Problems
from evals_app.packs.promptfoo.graders import embedding_model_of
from evals_app.packs.promptfoo.placeholders import escaped
from evals_app.packs.promptfoo.written_checks import WrittenCheck
from evals_app.packs.yaml_text.reader import parse_yaml
from harnesses_app.lib.text import Json

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_ITEM = re.compile(r'(?s)[\s,]*+(?:"((?:\\["\\]|""|[^"])*+)"\s*(?=,|\Z)|([^,"][^,]*))')
_SPECIAL = re.compile(r"[\\^$.*+?()\[\]{}|]")
_SIMILARITY = 0.75


def _negated(fields: Json, check: WrittenCheck) -> Json:
    return fields | {"not": True} if check.is_negated else fields


def _contains(check: WrittenCheck) -> Json:
    name, _, amount = check.kind.partition("-")
    values = [escaped(text) for text in _listed_texts(check)] if amount else [check.template()]
    fields: Json = {"type": f"contains_{amount or 'all'}", "values": values}
    if name == "contains":
        fields["case_sensitive"] = True
    fields["exact"] = True
    if check.is_negated and amount != "all":
        return fields | {"type": "contains_none"}
    return _negated(fields, check)


def _listed_texts(check: WrittenCheck) -> list[str]:
    """A text stands for its items between commas, which may be in double quotes."""
    value = check.value()
    if isinstance(value, str):
        text, value, position = value.rstrip(", \t\n"), [], 0
        while position < len(text):
            item = _ITEM.match(text, position)
            if item is None:
                raise check.lost("has quotes that do not pair up. Write the check again with a list.")
            check.at.source.spend(check.at)
            value.append(item[2].strip() if item[2] else re.sub(r'\\(["\\])|"(")', r"\1\2", item[1]))
            position = item.end()
    if not isinstance(value, list) or not value:
        raise check.lost("has no list of texts. Write the check again with one.")
    return [check.text(item) for item in value]


def _equals(check: WrittenCheck) -> Json:
    value = check.value()
    if isinstance(value, dict | list):
        return _negated({"type": "json_schema", "schema": {"const": value}}, check)
    text = check.text(value)
    if text != text.strip():
        # `equals` trims its value.
        return _pattern(f"^{_as_pattern(text)}$", check)
    return _negated({"type": "equals", "value": check.template(), "exact": True}, check)


def _as_pattern(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text).replace("\n", r"\n")


def _pattern(pattern: str, check: WrittenCheck) -> Json:
    return {
        "type": "forbids_regex" if check.is_negated else "regex",
        "pattern": pattern,
        "syntax": "javascript",
    }


def _regex(check: WrittenCheck) -> Json:
    return _pattern(check.text(check.value()), check)


def _starts_with(check: WrittenCheck) -> Json:
    return _pattern("^" + _as_pattern(check.text(check.value())), check)


def _json(check: WrittenCheck) -> Json:
    schema = check.value() if "value" in check.entries else None
    fields: Json = {"type": "json_parse"}
    if schema:
        fields = {"type": "json_schema", "schema": _checked_schema(schema, check)}
    if check.kind == "contains-json":
        fields["any_mapping"] = True
    return _negated(fields, check)


def _checked_schema(schema: Any, check: WrittenCheck) -> Json:
    if isinstance(schema, str):
        document = parse_yaml(schema, Path(), Problems())
        schema = check.at.holding(document and document.data).value()
    if not isinstance(schema, dict):
        raise check.lost("has a value that is not a JSON Schema. Write the check again with one.")
    schema = {"$schema": _DRAFT_7} | schema
    try:
        doubt = next(user_schemas.doubts(user_schemas.checked_schema(schema)), None)
    except ValueError as error:
        doubt = f"the schema {error}."
    if doubt:
        raise check.lost(f'would not check the same: {doubt} Write it as "json_schema".')
    return dict(schema)


def _bound(check: WrittenCheck) -> Json:
    threshold = check.number("threshold")
    if threshold is None:
        raise check.lost('has no "threshold". Write the check again with one.')
    if check.kind == "latency":
        return _negated({"type": "max_duration_s", "value": threshold / 1000}, check)
    return _negated({"type": "max_cost", "value": threshold}, check)


def _similar(check: WrittenCheck) -> Json:
    value = check.value()
    texts = [escaped(check.text(item)) for item in value] if isinstance(value, list) else [check.template()]
    least, model = check.share(_SIMILARITY), embedding_model_of(check)
    each = [{"type": "similar", "value": text, "min": least, "model": model} for text in texts]
    return _negated(each[0] if len(each) == 1 else {"type": "any_of", "assertions": each}, check)


CONVERTERS: dict[str, Callable[[WrittenCheck], Json]] = {
    **dict.fromkeys(("contains", "contains-any", "contains-all"), _contains),
    **dict.fromkeys(("icontains", "icontains-any", "icontains-all"), _contains),
    "equals": _equals,
    "regex": _regex,
    "starts-with": _starts_with,
    "is-json": _json,
    "contains-json": _json,
    "latency": _bound,
    "cost": _bound,
    "similar": _similar,
    "similar:cosine": _similar,
}
