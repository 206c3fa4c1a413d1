import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals_app.packs.loader import load_pack
from evals_app.packs.scenarios.matrix_files import Columns
from evals_app.packs.tables.delimited_tables import delimited_rows
from evals_app.packs.tables.json_tables import json_rows
from evals_app.packs.tables.rows import BadTable

CLEAN = 'label,order_id,note\na,007,"caf\u00e9, no"\nb,1.10,"two\nlines"\n'
ROWS = {"a": {"order_id": "007", "note": "caf\u00e9, no"}, "b": {"order_id": "1.10", "note": "two\nlines"}}


def load(files, content, name="rows.csv", **inputs):
    files.write(f"harnesses/clerk/{name}", content if isinstance(content, bytes) else content.encode())
    files.scenario(description="{order_id} {note}", inputs={"matrix_file": f"../{name}", **inputs})
    return load_pack(files.folder / "harnesses/clerk")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        'label\torder_id\tnote\na\t007\tcaf\u00e9, no\nb\t1.10\t"two\nlines"'.encode("utf-16"),
        'sep=;\nLabel;Order ID;Note \na;007;caf\u00e9, no\n;;\nb;1.10;"two\nlines"\n',
        'Cases, 2026,,\n\nlabel,order_id,note,\na,007,"caf\u00e9, no",\nb,1.10,"two\nlines",\n,,,\n',
        'label, order_id, note\na, 007, "caf\u00e9, no"\nb, 1.10, "two\nlines"\n',
        '{"label": "a", "order_id": "007", "note": "caf\u00e9, no"}\n\n'
        '{"label": "b", "order_id": 1.10, "note": "two\\nlines"}',
        '```json\n[\n{"label": "a", "order_id": "007", "note": "caf\u00e9, no"},\n'
        '{"label": "b",\n"order_id": 1.10, "note": "two\\nlines"}\n]\n```',
    ],
)
def test_a_table_is_read_however_it_was_saved(files, content):
    source = load(files, content)
    assert not source.problems.errors
    assert {variant.label: variant.inputs for variant in source.pack.scenarios[0].variants} == ROWS


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        ("order_id,note\n", 1, "no rows of data"),
        ("7,hello\n8,bye\n", 1, "no column is named after"),
        ("order_id,note\n1,a\n2,b,c\n", 3, "has 3 cells"),
        ('order_id,note\n1,"a\n2,b\n', 2, "quotes do not pair up"),
        ("note,note\n1,2\n", 1, "two columns"),
        ("label,note\na,1\n\na,2\n", 4, "used twice"),
        ("note,timeout_s\n1,\n2,soon\n", 3, "must be a number"),
        ("note,assertions\n1,[{type: nope}]\n", 2, "no assertion named"),
        ('{"note": 1}\n{"note": }\n', 2, "not JSON"),
        ('{"note": 1}\n[1]\n', 2, "not a JSON object"),
        ('{"note": ' + "[" * 200 + "]" * 200 + "}", 1, "nested too deeply"),
        ('[\n{"note":\n1},\n{"timeout_s": "soon"}]', 4, "must be a number"),
        ('[{"note": 1},\n{"note":\n}]', 3, "not JSON"),
        ('[{"note": 1},\n{"note": 1, "note": 2}]', 2, "a key is repeated"),
        ('[{"note": 1},\n2]', 2, "needs a JSON object"),
        ('[{"note": 1}\n{"note": 2}]', 2, 'lacks a ","'),
        ('[{"note": 1},]', 1, "follows the last item"),
        ('[{"note": 1}', 1, 'closing "]"'),
        ('[{"note": 1}]\n[{"note": 2}]', 2, "more text follows"),
        ('{"note": 1} {"note": 2}', 1, "more text follows"),
        ("note\n" + "x\n" * 20_001, 20_002, "over the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_is_refused_at_its_own_line(files, content, line, said):
    (problem,) = load(files, content).problems.errors
    assert (problem.file.name, problem.line) == ("rows.csv", line) and said in problem.message


def test_a_missing_column_is_never_passed_over(files):
    files.write("harnesses/clerk/rows.csv", "question\nWhy?")
    checks = [{"type": "contains_none", "values": ["{secret}"]}]
    files.scenario(description="{question} {tone}", assertions=checks, inputs={"matrix_file": "../rows.csv"})
    problems = load_pack(files.folder / "harnesses/clerk").problems.all
    assert [(p.is_error, "no such column" in p.message) for p in problems] == [(False, True), (True, True)]


def test_rows_follow_the_written_variants_and_blank_cells_keep_defaults(files):
    table = 'order_id,note,assertions\n,,"[{type: equals, value: x}]"\n'
    first, second = load(files, table, note="usual", matrix=[{"order_id": "1"}]).pack.cases()
    assert (first.task().description, second.task().description) == ("1 usual", " usual")
    assert second.name == "ask[variant_2]" and second.assertions[-1] == {"type": "equals", "value": "x"}


CELLS = st.text(st.sampled_from('a1 ,;"\t|\n\u2028\u00e9'), max_size=6)


@given(
    st.lists(st.tuples(CELLS, CELLS).filter(lambda row: "".join(row).strip()), max_size=5),
    st.sampled_from(",;\t|"),
)
@pytest.mark.lengthy
def test_what_a_writer_saves_is_read_back(rows, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows([("x", "y"), *rows])
    expected = [{"x": x, "y": y} for x, y in rows]
    warnings = []
    found = delimited_rows(
        written.getvalue(), Columns("xy").find_header, lambda line, said: warnings.append(said)
    )
    assert [row.cells for row in found] == expected
    assert all("are read as one row" in warning for warning in warnings)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in expected)
    assert [row.cells for row in json_rows(lines)] == expected
    assert [row.cells for row in json_rows(json.dumps(expected, indent=1))] == expected


@given(st.text(st.sampled_from('x,;"\n{}:[sep=\t '), max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        assert all(
            row.line >= 1
            for row in delimited_rows(text, Columns("x").find_header, lambda line, message: None)
        )
    except BadTable as refusal:
        assert 1 <= refusal.line <= text.count("\n") + 1


def test_a_number_for_a_rows_assertions_is_an_error(files):
    files.write("harnesses/clerk/rows.jsonl", '{"n": 1, "assertions": 5}\n')
    files.scenario(description="Task {n}.", inputs={"matrix_file": "../rows.jsonl"})
    outcome = files.tackroom("validate")
    assert outcome.code == 2 and "rows.jsonl:1" in outcome.err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.tsv", 'order_id\tnote\n1\tok\n2\t"Hello\n3\tfine\n4\tIt is 15"\n'),
        ("rows.tsv", 'note\torder_id\nok\t1\n"Hello\t2\nfine\t3\nIt is 15"\t4\n'),
        ("rows.tsv", 'note\nok, yes\n"Hello\nfine\nbye"\n'),
        ("rows.csv", 'order_id,note\n1,ok\n2,"Hello\n3,fine\n4,It is 15"\n'),
        ("rows.csv", 'order_id; note\n1; ok\n2; "Hello\n3; fine\n4; It is 15"\n'),
        ("rows.csv", 'note\nok\n"Hello\nfine\nIt is 15"\n'),
    ],
)
def test_rows_that_stray_quotes_join_get_a_warning(files, name, content):
    source = load(files, content, name, order_id="0")
    (problem,) = source.problems.all
    assert (problem.file.name, problem.line, problem.is_error) == (name, 3, False)
    assert "lines 3 to 5 are read as one row" in problem.message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", 'order_id,note\n1,"Dear Sam,\nhello, and thanks"\n'),
        ("rows.tsv", 'order_id\tnote\n1\t"def f():\n\treturn 1"\n'),
        ("rows.csv", 'order_id,note\n1,"Fix this:\n```\nf(1)\n```\nThanks"\n'),
    ],
)
def test_an_ordinary_cell_of_several_lines_gets_no_warning(files, name, content):
    source = load(files, content, name)
    assert source.problems.all == []
    assert [case.inputs["note"] for case in source.pack.cases()] == [content.split('"')[1]]


@pytest.mark.parametrize(
    ("name", "content", "warned_lines"),
    [
        ("rows.csv", "```csv\norder_id,note\n1,a\n2,b\n```\n", []),
        ("rows.tsv", "~~~\norder_id\tnote\n1\ta\n2\tb\n~~~", []),
        ("rows.csv", "Here it is:\n\n```\norder_id,note\n1,a\n2,b\n```\n\nAnything else?\n", [1, 9]),
        ("rows.jsonl", '```json\n{"order_id": 1, "note": "a"}\n{"order_id": 2, "note": "b"}\n```\n', []),
        ("rows.md", "| order_id | note |\n|---:|------|\n|  1 | a    |\n|  2 | b    |\n", []),
    ],
)
def test_markdown_never_becomes_a_case(files, name, content, warned_lines):
    source = load(files, content, name)
    assert [case.task().description for case in source.pack.cases()] == ["1 a", "2 b"]
    assert [problem.line for problem in source.problems.all] == warned_lines


@pytest.mark.parametrize(
    "content",
    [None, "question,answer\n", "question,answer\n1,2,3\n", "question,answer,timeout_s\n1,2,soon\n"],
)
def test_a_refused_table_gets_only_its_own_error(files, content):
    if content:
        files.write("harnesses/clerk/rows.csv", content)
    checks = [{"type": "equals", "value": "{answer}"}]
    files.scenario(description="{question}", assertions=checks, inputs={"matrix_file": "../rows.csv"})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert problem.is_error and "no such column" not in problem.message


def test_a_refused_table_may_have_held_the_checks(files):
    files.write("harnesses/clerk/rows.csv", "question,assertions\n1,2,3\n")
    files.scenario(text={"description": "{question}", "inputs": {"matrix_file": "../rows.csv"}})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert "has 3 cells" in problem.message


@pytest.mark.parametrize(
    ("row", "said"), [(",refund", "is blank"), ("Why?,refund ", "with the spaces around it")]
)
def test_a_cell_that_would_weaken_its_case_gets_a_warning(files, row, said):
    files.write("harnesses/clerk/rows.csv", f"question,banned\nHow?,voucher\n{row}\n")
    checks = [{"type": "contains_none", "values": ["{banned}"]}]
    files.scenario(description="{question}", assertions=checks, inputs={"matrix_file": "../rows.csv"})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert (problem.file.name, problem.line) == ("rows.csv", 3) and said in problem.message
