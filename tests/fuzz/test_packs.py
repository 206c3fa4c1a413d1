"""A pack is refused with its problems, or else all that a run does with it works."""

import csv
import io
import re
import shutil
import stat
import warnings
import zipfile
from dataclasses import replace

import pytest
import yaml
from pydantic_core import from_json, to_json

from evals_app.grading.assertions import ASSERTIONS, build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.packs.archives import unpack_pack
from evals_app.packs.discovery import Sources, discover
from evals_app.packs.loader import load_pack
from evals_app.packs.pack import Pack
from evals_app.packs.problems import listing
from evals_app.preflight.lint import review
from evals_app.preflight.selection import select_packs
from evals_app.trials.stand_ins import as_tool
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from tests.fuzz.mutations import (
    TEXTS,
    as_file,
    as_json,
    mutated,
    mutated_bytes,
    mutated_text,
    with_raw_values,
)
from tests.support.grading import check_all
from tests.support.workbooks import by_openpyxl, by_xlsxwriter, parts_of, zipped

pytestmark = pytest.mark.slow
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


@pytest.fixture
def pack(files):
    """The files of a valid pack, and a function that says whether the pack is accepted."""
    files.scenario()
    files.write("harnesses/clerk/fixtures/policy.txt", "Thirty days.")
    (subject,), _ = select_packs(discover(Sources()), [], None)
    folder = files.folder.resolve() / "harnesses/clerk"

    def is_accepted(contents):
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        source = load_pack(folder, confined_to=folder)
        if not source.problems.errors:
            review(source, replace(subject, pack=source.pack), None)
            use(Pack.model_validate(from_json(to_json(source.pack))))
        list(listing(source.problems.all))
        return not source.problems.errors

    return is_accepted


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


def test_scenarios_and_manifests(fuzz, pack):
    for sample in SCENARIOS:
        assert pack({"harness.yaml": to_json(MANIFEST), "scenarios/ask.yaml": to_json(sample)})

    def attempt(chance):
        manifest, scenario = MANIFEST, chance.choice(SCENARIOS)
        if chance.random() < 0.1:
            return pack(
                {
                    "harness.yaml": as_yaml(chance, mutated(chance, manifest, WORDS)),
                    "scenarios/ask.yaml": to_json(scenario),
                }
            )
        return pack(
            {
                "harness.yaml": to_json(manifest),
                "scenarios/ask.yaml": as_yaml(chance, mutated(chance, scenario, WORDS)),
            }
        )

    fuzz(attempt)


def test_tables(fuzz, pack):
    def attempt(chance):
        if (kind := chance.choice(["csv", "tsv", "jsonl"])) == "jsonl":
            rows = mutated(
                chance, [ROWS[0], ROWS[1] | {"assertions": [{"type": "min_chars", "value": 3}]}], WORDS
            )
            text = "\n".join(map(as_json, rows)) if isinstance(rows, list) else as_json(rows)
        else:
            rows = mutated(chance, [list(ROWS[0]), *(list(row.values()) for row in ROWS)], WORDS)
            writer = csv.writer(
                written := io.StringIO(),
                delimiter="\t" if kind == "tsv" else chance.choice(",;|"),
                escapechar="\\",
            )
            writer.writerows(
                row if isinstance(row, list) else [row]
                for row in (rows if isinstance(rows, list) else [rows])
            )
            text = chance.choice(
                ["", "", "", "Title\n", f"sep={chance.choice(TEXTS)[:1]}\n"]
            ) + with_raw_values(written.getvalue())
        text = mutated_text(chance, text, YAML_SYNTAX) if chance.random() < 0.4 else text
        scenario = {
            "description": "{question}",
            "inputs": {"matrix_file": f"../fixtures/rows.{kind}"},
            "assertions": [{"type": "equals", "value": "{answer}"}],
        }
        return pack({"scenarios/ask.yaml": to_json(scenario), f"fixtures/rows.{kind}": as_file(chance, text)})

    fuzz(attempt)


def with_table(name, content):
    scenario = {"description": "{question}", "inputs": {"matrix_file": f"../fixtures/{name}"}}
    return {"scenarios/ask.yaml": to_json(scenario), f"fixtures/{name}": content}


def test_json_arrays(fuzz, pack):
    def attempt(chance):
        text = as_json(mutated(chance, list(ROWS), WORDS))
        if chance.random() < 0.4:
            text = mutated_text(chance, text, ("[", "]", "{", "}", ",", "\n"))
        return pack(with_table("rows.json", as_file(chance, text)))

    fuzz(attempt)


def test_workbooks(fuzz, pack):
    rows = [["question", "answer"], ["Why?", (1.5, "0.00")], [True, (45000.5, "d mmm yyyy h:mm")]]
    samples = [
        parts_of(by_openpyxl([*rows, [None, 1]], lambda sheet: sheet.merge_cells("A3:A4"))),
        parts_of(by_xlsxwriter(rows, lambda sheet: sheet.write_formula("A4", "=1+1", None, 2))),
    ]
    format_syntax = [*'0#?,.%;@/"\\_*[]ymdhs ', "E+", "[h]", "[$-409]", "AM/PM", "General"]
    values = (
        "0",
        "-1",
        "1e999",
        "99999999999",
        "A1:XFD1048576",
        "XFD1",
        "A:A",
        "1:2",
        "e",
        "d",
        "s",
        "b",
        "",
    )

    def attempt(chance):
        if chance.random() < 0.3:
            code = "".join(chance.choices(format_syntax, k=chance.randint(1, 8)))
            value = chance.choice([0, -1.5, 1e-300, 45000.999999, 1e300, "text"])
            return pack(with_table("rows.xlsx", by_openpyxl([["question"], [(value, code)]])))
        parts = dict(chance.choice(samples))
        name = chance.choice([*parts, *["xl/worksheets/sheet1.xml"] * 10])
        # Most changes to one attribute or value leave the XML well formed, and so reach the reader.
        pieces = re.split(r'((?<==")[^"]*|(?<=<v>)[^<]*)', parts[name].decode())
        index = chance.randrange(len(pieces))
        pieces[index] = chance.choice([*values, mutated_text(chance, pieces[index])])
        parts[name] = "".join(pieces).encode(errors="replace")
        content = zipped(parts)
        if chance.random() < 0.1:
            content = mutated_bytes(chance, content)
        return pack(with_table("rows.xlsx", content))

    fuzz(attempt)


def archive(chance):
    files = {
        "p/harness.yaml": to_json(MANIFEST),
        "p/scenarios/a.yaml": to_json(SCENARIOS[1]),
        "p/fixtures/policy.txt": b"Thirty.",
    }
    entries, is_renamed = list(files.items()), chance.random() < 0.5
    for _ in range(chance.randint(1, 2) if is_renamed else 0):
        name, content = entries[index := chance.randrange(len(entries))]
        entries[index : index + chance.randint(0, 1)] = [
            (mutated_text(chance, name, ("/", "/harness.yaml", ".yaml/a", "p/"))[:600], content)
        ]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as writer, warnings.catch_warnings(action="ignore"):
        for name, content in entries:
            entry = zipfile.ZipInfo(name.encode(errors="replace").decode())
            entry.compress_type = chance.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
            entry.external_attr = (
                chance.choice([stat.S_IFREG] * 30 + [stat.S_IFLNK, stat.S_IFDIR, stat.S_IFIFO]) << 16
            )
            with writer.open(entry, "w", force_zip64=chance.random() < 0.2) as file:
                file.write(content)
    content = buffer.getvalue()
    for _ in range(0 if is_renamed else chance.randint(1, 3)):
        # Mostly in the directory at the end, where the sizes, offsets and flags are.
        start = max(content.find(b"PK\x01\x02"), 0) if chance.random() < 0.7 else 0
        content = content[:start] + mutated_bytes(chance, content[start:])
    return content


def test_archives(fuzz, tmp_path):
    top = tmp_path.resolve() / "outer/inner/top"

    def attempt(chance):
        shutil.rmtree(tmp_path / "outer", ignore_errors=True)
        try:
            source = load_pack(unpack_pack(archive(chance), top), confined_to=top)
        except UserError:
            return False
        finally:
            assert all(
                path.is_relative_to(top) or path in top.parents for path in tmp_path.resolve().rglob("*")
            )
        if not source.problems.errors:
            use(source.pack)
        return not source.problems.errors

    fuzz(attempt)
