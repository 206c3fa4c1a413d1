"""Valid parts of packs for the fuzzers to change, and what a run does with a pack."""

import csv
import io

import yaml
from pydantic_core import to_json

from evals_app.grading.assertions import ASSERTIONS, build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.trials.stand_ins import as_tool
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from tests.fuzz.mutations import (
    TEXTS,
    as_file,
    as_json,
    mutated,
    mutated_text,
    with_raw_values,
)
from tests.support.grading import check_all

SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"$ref": "#/$defs/a"},
        "items": {"type": "array", "items": {"enum": [1, "a"]}, "uniqueItems": True},
        "day": {"type": "string", "format": "date", "pattern": "^2"},
    },
    "required": ["id"],
    "$defs": {"a": {"anyOf": [{"type": "number", "multipleOf": 0.5}, {"const": None}]}},
}
PARSING_CHECKS = [
    {"type": "number", "value": "1.5", "tolerance": 0.1, "which": "any"},
    {"type": "number", "value": "7", "decimal_comma": True, "not": True},
    {"type": "json_match", "value": {"id": 1.5}, "allow_prose": True},
    {"type": "contains_any", "values": ["id", "Stra\u00dfe"], "whole_words": True},
    {"type": "forbids_regex", "pattern": r"can't [^a-z]{3}\b"},
]
MANIFEST = {
    "agent_provider_id": "clerk",
    "defaults": {"tone": "dry", "timeout_s": 30, "harness_name": "generic"},
}
SCENARIOS = (
    {
        "id": "quote",
        "description": "Quote for a {bike} bike, in a {tone} way.",
        "expected_output": "A list.",
        "fixtures": ["../fixtures/policy.txt"],
        "tags": ["sales"],
        "inputs": {
            "bike": "city",
            "matrix": [
                {"label": "a"},
                {"label": "b", "bike": "cargo", "assertions": [{"type": "json_parse"}]},
            ],
        },
        "assertions": [
            {"type": "bullet_count", "min": 1, "max": 3},
            {"type": "contains_all", "values": ["{bike}", 30], "case_sensitive": True},
            {"type": "regex", "pattern": r"\b(30|thirty) days"},
            {"type": "max_cost", "value": 0.5},
        ],
        "optional_eval": {"rubric_file": "../fixtures/policy.txt", "min_score": 0},
    },
    {
        "description": "Refund order 1042.",
        "workspace": {"/policy.txt": "../fixtures/policy.txt", "/all": "../fixtures"},
        "tools": [
            {
                "name": "refund",
                "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}},
                "cases": [{"when": {"order": 1042}, "returns": {"reference": "RF-77"}}, {"error": "None."}],
            }
        ],
        "turns": ["Thanks.", {"say": "Which one?", "assertions": [{"type": "equals", "value": "RF-77"}]}],
        "assertions": [
            {"type": "tool_called", "name": "refund", "arguments": {"order": 1042}, "max": 1},
            {"type": "tool_order", "names": ["refund", "bash"]},
            {"type": "file_contains", "path": "log.md", "values": ["1042"]},
            {"type": "grounded", "pattern": r"RF-\d+"},
        ],
    },
    {"description": "Answer in JSON.", "assertions": [{"type": "json_schema", "schema": SCHEMA}]},
    {
        "history": [
            {"role": "user", "content": "Where is order 7?"},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c1", "function": {"name": "find", "arguments": {"order": 7}}}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Late."},
        ],
        "description": "And {order}?",
        "verbatim": True,
        "inputs": {"order": "8", "wanted": ["a", {"b": 1}]},
        "user": {"instructions": "You want order {order}.", "max_turns": 3},
        "assertions": [
            {"type": "any_of", "name": "found", "assertions": PARSING_CHECKS},
            {"type": "json_match", "value": "{wanted}"},
        ],
        "optional_eval": {
            "reference": "Late.",
            "criteria": {"kind": {"rubric": "Kind.", "min_score": 0.5}, "right": {"preset": "correct"}},
        },
    },
)
ROWS = [
    {"label": "one", "question": "Why, then?", "answer": "007", "timeout_s": "5", "assertions": ""},
    {
        "label": "two",
        "question": 'Say "a"\nor b',
        "answer": "é",
        "timeout_s": "",
        "assertions": "[{type: json_parse}]",
    },
]
WORDS = (
    *ASSERTIONS,
    *(
        "matrix",
        "matrix_file",
        "topic",
        "id",
        "min_pass_rate",
        "allow_truncated",
        "execution_backend",
        "x-mine",
        "state",
        "criteria",
        "history",
        "name",
    ),
    *(
        "description_append",
        "mcp_providers",
        "rubric",
        "model",
        "returns",
        "allow_fence",
        "turn",
        "../fixtures",
    ),
    *(
        "$ref",
        "$id",
        "$schema",
        "$anchor",
        "$dynamicRef",
        "allOf",
        "not",
        "if",
        "patternProperties",
        "minimum",
    ),
    *("unevaluatedProperties", "prefixItems", "dependentRequired", "http://json-schema.org/draft-04/schema#"),
)
YAML_SYNTAX = ("&a ", "*a", "<<: ", "!!binary ", "!!set ", "!!int ", "!x ", "? ", "- ", ": ")
YAML_SYNTAX += ("|\n", ">-\n", "\n---\n", "%YAML 1.3\n", "  ")
ANSWERS = ("- 30 days, RF-77", '{"id": 1.5, "items": [1, 1, {}], "day": "2025-01-01"}', "[1e999]")


def use(pack):
    for case in pack.cases():
        task = case.task()
        assert task.digest and all(map(as_tool, task.tools))
        merge([Layer(kind="session", initial_files=pack.initial_files(case.scenario))]).new_workspace()
        for answer in ANSWERS:
            to_json(check_all(build_assertions(case.assertions), Evidence(answer, patience_s=0.05)))


def as_yaml(chance, value):
    text = with_raw_values(
        yaml.safe_dump(value, sort_keys=False, default_flow_style=chance.choice([False, None]))
    )
    return as_file(chance, mutated_text(chance, text, YAML_SYNTAX) if chance.random() < 0.25 else text)


def table_file(chance, kind, rows):
    """The rows as a damaged csv, tsv or jsonl file."""
    if kind == "jsonl":
        rows = mutated(chance, list(rows), WORDS)
        text = "\n".join(map(as_json, rows)) if isinstance(rows, list) else as_json(rows)
    else:
        rows = mutated(chance, [list(rows[0]), *(list(row.values()) for row in rows)], WORDS)
        delimiter = "\t" if kind == "tsv" else chance.choice(",;|")
        writer = csv.writer(written := io.StringIO(), delimiter=delimiter, escapechar="\\")
        for row in rows if isinstance(rows, list) else [rows]:
            writer.writerow(row if isinstance(row, list) else [row])
        first_line = chance.choice(["", "", "", "Title\n", f"sep={chance.choice(TEXTS)[:1]}\n"])
        text = first_line + with_raw_values(written.getvalue())
    return as_file(chance, mutated_text(chance, text, YAML_SYNTAX) if chance.random() < 0.4 else text)
