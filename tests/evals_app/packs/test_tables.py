import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals_app.packs.loader import load_pack
from evals_app.packs.tables import BadTable, delimited_rows, json_rows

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
def test_what_a_writer_saves_is_read_back(rows, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows([("x", "y"), *rows])
    expected = [{"x": x, "y": y} for x, y in rows]
    found = delimited_rows(written.getvalue(), {"x", "y"}.__contains__, pytest.fail)
    assert [row.cells for row in found] == expected
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in expected)
    assert [row.cells for row in json_rows(lines)] == expected


@given(st.text(st.sampled_from('x,;"\n{}:[sep=\t '), max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        assert all(row.line >= 1 for row in delimited_rows(text, "x".__eq__, lambda line, message: None))
    except BadTable as refusal:
        assert 1 <= refusal.line <= text.count("\n") + 1


def test_a_number_for_a_rows_assertions_is_an_error(files):
    files.write("harnesses/clerk/rows.jsonl", '{"n": 1, "assertions": 5}\n')
    files.scenario(description="Task {n}.", inputs={"matrix_file": "../rows.jsonl"})
    outcome = files.tackroom("validate")
    assert outcome.code == 2 and "rows.jsonl:1" in outcome.err
