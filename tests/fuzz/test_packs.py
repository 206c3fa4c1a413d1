"""A pack is refused with its problems, or else all that a run does with it works."""

import io
import re
import shutil
import stat
import warnings
import zipfile

import pytest
from pydantic_core import to_json

from evals_app.grading.assertions import build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.packs.loader import load_pack
from evals_app.packs.storage.archives import unpack_pack
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import well_formed
from tests.fuzz.mutations import (
    as_file,
    as_json,
    mutated,
    mutated_bytes,
    mutated_text,
)
from tests.fuzz.samples import (
    ANSWERS,
    MANIFEST,
    PARSING_CHECKS,
    ROWS,
    SCENARIOS,
    WORDS,
    as_yaml,
    table_file,
    use,
)
from tests.support.grading import check_all
from tests.support.workbooks import by_openpyxl, by_xlsxwriter, parts_of, zipped

pytestmark = pytest.mark.slow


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


def test_answers(fuzz):
    """The checks that parse an answer. It counts as accepted if all of them pass."""
    assertions = build_assertions(PARSING_CHECKS)
    pieces = (
        "1,234.5",
        "3/4",
        "e9",
        " million",
        "\\frac{",
        "^",
        "-",
        "\u00be",
        "\u00d710^",
        "\u200b",
        '{"a": [',
    )

    def attempt(chance):
        answer = chance.choice(ANSWERS)
        for _ in range(chance.randint(0, 4)):
            answer = well_formed(mutated_text(chance, answer, pieces))
        checks = check_all(assertions, Evidence(answer))
        return bool(to_json(checks)) and all(check["pass"] for check in checks)

    fuzz(attempt)


def test_tables(fuzz, pack):
    def attempt(chance):
        kind = chance.choice(["csv", "tsv", "jsonl"])
        with_list = [ROWS[0], ROWS[1] | {"assertions": [{"type": "min_chars", "value": 3}]}]
        content = table_file(chance, kind, with_list if kind == "jsonl" else ROWS)
        scenario = {
            "description": "{question}",
            "inputs": {"matrix_file": f"../fixtures/rows.{kind}"},
            "assertions": [{"type": "equals", "value": "{answer}"}],
        }
        return pack({"scenarios/ask.yaml": to_json(scenario), f"fixtures/rows.{kind}": content})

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
