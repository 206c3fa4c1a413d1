"""Turning an MCP tool's JSON Schema into one plain object at its top level.

Anthropic and OpenAI refuse every request that has a tool with `anyOf`, `oneOf` or `allOf` there. The plain
schema may allow more than the original, and the server still checks each call against its own.
"""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from harnesses_app.lib.text import Json, clip

MAX_DEPTH = 32
MAX_ADVICE_LENGTH = 1000
# References that share their targets can double a merged rule at each level.
MAX_MERGED_RULE_LENGTH = 100_000
_UNIONS = ("anyOf", "oneOf")
_REFUSED_AT_TOP = (*_UNIONS, "allOf", "$ref", "not", "enum", "const")
# Keywords that still hold when they move from a referenced schema to the top level.
_LIFTED = ("description", "additionalProperties", "patternProperties")


def flatten_schema(schema: Json) -> tuple[Json, str]:
    """Give the plain schema, and advice for the tool's description on which arguments go together."""
    if not any(keyword in schema for keyword in _REFUSED_AT_TOP):
        # OpenAI also refuses an object that has no `properties`.
        return schema | {"properties": schema.get("properties") or {}}, ""
    shape = _Reader(schema).read(schema, depth=0)
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _REFUSED_AT_TOP}
    flat = shape.keywords | kept | {"type": "object", "properties": shape.properties}
    if shape.required:
        flat["required"] = shape.required
    return _with_targets_kept(flat, schema), clip(" ".join(shape.advice), MAX_ADVICE_LENGTH)


@dataclass
class _Shape:
    """What a schema says about an object's properties."""

    properties: Json = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    keywords: Json = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    def add(self, other: "_Shape") -> None:
        """Add the rules of a schema that must hold as well."""
        for name, rule in other.properties.items():
            self.properties[name] = _both(self.properties.get(name, {}), rule)
        self.required = _distinct(self.required + other.required)
        self.keywords = other.keywords | self.keywords
        self.advice = _distinct(self.advice + other.advice)

    def add_alternatives(self, alternatives: list["_Shape"]) -> None:
        """Add the rules of several schemas, of which only one has to hold."""
        union = _Shape()
        for name in _distinct([name for each in alternatives for name in each.properties]):
            rules = [each.properties[name] for each in alternatives if name in each.properties]
            # A rule of only some alternatives must not narrow a property that all of them may have.
            is_narrowing = name in self.properties and len(rules) < len(alternatives)
            # `false` forbids the property in one alternative.
            allowed = _distinct([rule for rule in rules if rule is not False])
            if allowed and not is_narrowing:
                union.properties[name] = _combined("anyOf", allowed)
        for name in alternatives[0].required:
            if all(name in each.required for each in alternatives):
                union.required.append(name)
        sets = _distinct([each.required_as_text() for each in alternatives])
        if len(sets) > 1:
            union.advice.append(f"Give one of these sets of arguments: {' or '.join(sets)}.")
        self.add(union)

    def required_as_text(self) -> str:
        """List the required arguments, each with its value if only one is allowed: `(kind="circle", radius)`."""
        words = []
        for name in self.required:
            rule = self.properties.get(name)
            if isinstance(rule, dict) and "const" in rule:
                words.append(f"{name}={json.dumps(rule['const'], ensure_ascii=False)}")
            else:
                words.append(name)
        return f"({', '.join(words)})"


class _Reader:
    """Reads the shape of a schema. A part that is malformed, circular or too deep adds no rule."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._by_reference: dict[str, _Shape] = {"#": _Shape()}

    def read(self, node: Any, depth: int) -> _Shape:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return _Shape()
        shape = _Shape(
            properties=dict(_part(node, "properties", dict)),
            required=[name for name in _part(node, "required", list) if isinstance(name, str)],
            keywords={keyword: node[keyword] for keyword in _LIFTED if keyword in node},
        )
        if reference := _part(node, "$ref", str):
            shape.add(self._follow(reference, depth + 1))
        for part in _part(node, "allOf", list):
            shape.add(self.read(part, depth + 1))
        for keyword in _UNIONS:
            options = filter(_may_be_object, _part(node, keyword, list))
            if alternatives := [self.read(option, depth + 1) for option in options]:
                shape.add_alternatives(alternatives)
        return shape

    def _follow(self, reference: str, depth: int) -> _Shape:
        if reference not in self._by_reference:
            # The empty shape is what a circular reference finds.
            self._by_reference[reference] = _Shape()
            self._by_reference[reference] = self.read(_target(self._root, reference), depth)
        return self._by_reference[reference]


def _with_targets_kept(flat: Json, original: Json) -> Json:
    """Copy into `$defs` whatever a reference finds inside a keyword that was removed."""
    removed = tuple(f"#/{keyword}/" for keyword in _REFUSED_AT_TOP)
    new_names: dict[str, str] = {}
    waiting: list[str] = []

    def rewrite(node: Any) -> Any:
        if isinstance(node, list):
            return [rewrite(item) for item in node]
        if not isinstance(node, dict):
            return node
        copy = {key: rewrite(value) for key, value in node.items()}
        reference = _part(node, "$ref", str)
        if reference.startswith(removed):
            if reference not in new_names:
                new_names[reference] = f"moved_{len(new_names)}"
                waiting.append(reference)
            copy["$ref"] = f"#/$defs/{new_names[reference]}"
        return copy

    result: Json = rewrite(flat)
    while waiting:
        reference = waiting.pop()
        target = rewrite(_target(original, reference) or {})
        result["$defs"] = _part(result, "$defs", dict) | {new_names[reference]: target}
    return result


def _target(root: Json, reference: str) -> Any:
    """Find what a JSON Pointer into the same schema names, or None. Nothing is ever fetched."""
    if not reference.startswith("#/"):
        return None
    node: Any = root
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(key)] if isinstance(node, list) else node[key]
        except (LookupError, TypeError, ValueError):
            return None
    return node


def _both(first: Any, second: Any) -> Any:
    """Join two rules for one property."""
    if isinstance(first, dict) and isinstance(second, dict):
        shared = (first.keys() & second.keys()) - {"description", "title"}
        if all(first[keyword] == second[keyword] for keyword in shared):
            return second | first
    return _combined("allOf", [first, second]) if first else second


def _combined(keyword: str, rules: list[Any]) -> Any:
    if len(rules) == 1:
        return rules[0]
    if len(json.dumps(rules)) > MAX_MERGED_RULE_LENGTH:
        return {}
    return {keyword: rules}


def _part(node: Json, keyword: str, kind: type) -> Any:
    """The keyword's value, or an empty one if it is missing or of another type."""
    value = node.get(keyword)
    return value if isinstance(value, kind) else kind()


def _may_be_object(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    types = node.get("type", "object")
    return types == "object" or (isinstance(types, list) and "object" in types)


def _distinct(items: list[Any]) -> list[Any]:
    by_text = {json.dumps(item, sort_keys=True): item for item in items}
    return list(by_text.values())
