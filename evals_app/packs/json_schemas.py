"""JSON Schemas for editors, made from the definitions that the loader uses."""

import json
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from evals_app.grading.assertions import ASSERTIONS
from evals_app.packs import schema, tool_schema
from evals_app.packs.catalogs.schema import AgentEntry, McpEntry
from harnesses_app.lib.text import Json

FILES: dict[str, type[BaseModel]] = {
    "scenario": schema.ScenarioFile,
    "manifest": schema.ManifestFile,
    "agent": AgentEntry,
    "mcp": McpEntry,
}


def json_schema(kind: str) -> str:
    described = _describe(FILES[kind])
    if kind == "scenario":
        _add_items(described)
    if kind == "manifest":
        described["properties"]["assertions"]["items"] = {"$ref": "#/$defs/Assertion"}
        described["$defs"]["Assertion"] = _assertion()
    if kind in ("scenario", "manifest"):
        criteria = described["$defs"]["OptionalEval"]["properties"]["criteria"]
        criteria["additionalProperties"] = _describe(schema.CriterionEntry)
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"Tackroom {kind}"}
    return json.dumps(header | described, indent=2, ensure_ascii=False) + "\n"


def _add_items(scenario: Json) -> None:
    """Add the schemas of assertions, variants, turns and tools to a scenario's schema.

    The loader checks each of these items by itself, so the scenario's model does not say what its lists hold.
    """
    variant = _describe(schema.Variant)
    turn = _describe(schema.TurnEntry)
    tool = _describe(tool_schema.StandInEntry)
    for owner in (scenario, variant, turn):
        owner["properties"]["assertions"]["items"] = {"$ref": "#/$defs/Assertion"}
    tool["properties"]["cases"]["items"] = _describe(tool_schema.StandInCase)
    scenario["properties"]["tools"]["items"] = tool
    scenario["properties"]["history"] |= {"type": ["array", "string"], "items": {"required": ["role"]}}
    scenario["properties"]["state"]["type"] = ["object", "string"]
    scenario["properties"]["turns"]["items"] = {"anyOf": [{"type": ["string", "number", "boolean"]}, turn]}
    scenario["$defs"]["ScenarioInputs"]["properties"]["matrix"]["items"] = variant
    scenario["$defs"]["Assertion"] = _assertion()


def _assertion() -> Json:
    choices = []
    for name, assertion in ASSERTIONS.items():
        described = _describe(assertion)
        described["properties"]["type"] = {"const": name}
        if value := described["properties"].get("value"):
            described["properties"]["value"] = {"anyOf": [value, {"type": "string", "pattern": r"\{.+\}"}]}
        if "assertions" in described["properties"]:
            described["properties"]["assertions"]["items"] = {"$ref": "#/$defs/Assertion"}
        choices.append({"if": {"properties": {"type": {"const": name}}}, "then": described})
    return {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(ASSERTIONS)}},
        "allOf": choices,
    }


def _describe(model: type[BaseModel]) -> Json:
    described: Json = _for_editors(model.model_json_schema())
    module = import_module(model.__module__)
    for name, part in [(model.__name__, described), *described.get("$defs", {}).items()]:
        section = getattr(module, name, None)
        if getattr(section, "other_keys", "error") != "free":
            part |= {"additionalProperties": False, "patternProperties": {"^x-": {}}}
    return described


def _for_editors(node: Any) -> Any:
    """Drop generated titles, and let text be written as the number or boolean that an editor takes it for."""
    if isinstance(node, list):
        return [_for_editors(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {
        key: _for_editors(value) for key, value in node.items() if key != "title" or isinstance(value, dict)
    }
    if node.get("type") == "string" and "enum" not in node:
        node["type"] = ["string", "number", "boolean"]
    return node
