import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals_app.authoring.spreadsheets.new_tables import NewTable, guess_choices
from evals_app.authoring.spreadsheets.tables import read_table, read_upload
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.packs.scenarios.matrix_files import Columns
from evals_app.packs.tables.writing import table_bytes
from harnesses_app.lib.errors import UserError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Question ID,Question,Actual answer,Expected\n1,Why?,no,yes",
            ("Question", "Expected", "Question ID", "contains"),
        ),
        ("text,label\nGreat,pos\nFine,pos\nBad,neg", ("text", "label", "", "contains")),
        ("prompt\tgroundTruth\nSum?\t1,234.5", ("prompt", "groundTruth", "", "number")),
        ("Soll;Eingabe\n1,5;Eins, zwei, oder drei?\n2;Was, bitte?", ("Eingabe", "Soll", "", "number_comma")),
        ("Our cases,,\n,,\nA1,B1,C1\nx,Why?,name\ny,How?,answer", ("B1", "", "", "rubric")),
        (
            "Question,Answer to the question\nWhy?,Because it rains a lot.",
            ("Question", "Answer to the question", "", "judge"),
        ),
        ('{"input": "Code?", "target": "007"}', ("input", "target", "", "contains")),
        ("Ask\nWhy?\nHow?", ("Ask", "", "", "rubric")),
    ],
)
def test_columns_and_the_check_are_guessed(text, expected):
    choices = guess_choices(read_upload("cases.csv", text.encode()))
    assert (choices.question, choices.answer, choices.label, choices.check) == expected


def test_a_table_without_a_header_is_doubted():
    assert "If it is a case" in read_upload("a.csv", b"Where is my lamp?,Oslo\nWhy is that?,Rain").notes[0]


def test_a_question_that_holds_its_answer_is_pointed_out():
    table = read_upload("a.csv", b"q,a\nYes or no?,no\nDo you know?,no")
    (note,) = NewTable(table, guess_choices(table), WrittenPack({})).cases.notes
    assert note.startswith("In row 2, ") and "passes by repeating it" in note


@settings(derandomize=True, max_examples=150)
@given(st.text(st.sampled_from('qa1,;"\n{}? é'), max_size=30))
def test_any_upload_is_refused_or_stored_as_it_was_shown(text):
    try:
        table = read_upload("a.csv", text.encode())
    except UserError:
        return
    new = NewTable(table, guess_choices(table), WrittenPack({}))
    rows = [row.cells for row in new.cases.rows]
    assert len({row["label"] for row in rows}) == len(rows)
    for name in ("t.jsonl", "t.csv") if rows else ():
        stored = read_table(name, table_bytes(name, list(rows[0]), rows), Columns(["question"]))
        assert [row.cells for row in stored.rows] == rows
