"""Labels as CSV, through the command, the page and REST."""

import csv
import io
import re
from unicodedata import normalize

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from evals_app.models import Label
from harnesses_app.lib.spreadsheet_cells import as_text_cell, from_text_cell
from tests.support.labels import CRITERIA, judged_run, label, run_of


def exported(project, *arguments):
    return list(csv.DictReader(io.StringIO(project.tackroom("labels", "export", *arguments).out)))


def saved(project, rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return project.write("labels.csv", text.getvalue().encode("utf-8-sig"))


def imported(project, rows, run="last", **dialect):
    return project.tackroom("labels", "import", run, saved(project, rows, **dialect))


def in_force():
    return sorted(Label.objects.in_force().values_list("case", "criterion", "verdict", "note"))


@given(st.text(alphabet="=+-@';\"\t\r\n a\uff1d", max_size=8))
def test_a_cell_never_starts_a_formula_and_reads_back_exactly(text):
    cell = as_text_cell(text)
    assert from_text_cell(cell) == text
    assert not re.search(r"^[\t\r]|(^|[;\t\r\n])[\s\"]*[-=+@\uff1d]", cell)


def test_an_export_is_filled_in_and_imported_once(project, model):
    run = judged_run(project, model, 3, judge_fails=[1], rubric=CRITERIA)
    label(run.trials.get(case="ask[v2]"), "fail", criterion="kind", note="=1+1;\n- no")
    rows = exported(project, run.pk)
    assert [(row["n"], row["task"], row["answer"], row["verdict"]) for row in rows] == [
        ("0", "Task 0.", "yes 0", ""),
        ("1", "Task 1.", "yes 1", ""),
        ("2", "Task 2.", "yes 2", ""),
        ("2", "Task 2.", "yes 2", "fail"),
    ]
    assert rows[3]["note"] == "'=1+1;\n'- no" and "judge" not in str(rows).lower()
    rows[0] |= {"verdict": " PASS", "note": rows[3]["note"]}
    first = imported(project, rows, delimiter=";")
    assert (first.code, first.out, first.err) == (
        0,
        "Imported 1 label. 1 row said nothing new. 2 rows had no verdict.\n",
        "",
    )
    assert in_force() == [("ask[v0]", "", "pass", "=1+1;\n- no"), ("ask[v2]", "kind", "fail", "=1+1;\n- no")]
    assert project.tackroom("labels", "import", "labels.csv").out.startswith("Imported 0 labels.")
    assert [row["verdict"] for row in exported(project, "--criterion", "kind")] == ["", "", "fail"]


def test_an_old_export_does_not_bring_back_a_replaced_label_and_one_repeat_can_be_edited(project, model):
    run = judged_run(project, model, 2, "--repeat", 2)
    first, second = run.trials.filter(repeat=1).order_by("position")
    label(first), label(second)
    rows = exported(project)
    label(first, "fail")
    rows[3]["verdict"] = "fail"
    for _ in range(2):
        assert imported(project, rows).code == 0
        assert [verdict for _, _, verdict, _ in in_force()] == ["fail", "fail"] and Label.objects.count() == 4


@pytest.mark.parametrize(
    "text",
    [
        "Case,Label\nask[v1],no",
        "n\tverdict\n1\tFail",
        "trial_id,verdict\n{trial},0",
        '{{"case": "ask[v0]"}}\n{{"case": "ask[v1]", "verdict": false}}',
    ],
)
def test_a_small_file_names_an_answer_by_its_trial_its_case_or_its_inputs(project, model, text):
    trial = judged_run(project, model, 2).trials.get(case="ask[v1]")
    path = project.write("few.csv", text.format(trial=trial.public_id))
    assert project.tackroom("labels", "import", path, "--run", "last").code == 0
    assert in_force() == [("ask[v1]", "", "fail", "")]


def test_every_fault_is_named_with_its_line_and_nothing_is_imported(project, model):
    judged_run(project, model, 7)
    rows = [row | {"verdict": "pass"} for row in exported(project)]
    changes = [
        {"verdict": "maybe"},
        {"answer": "no"},
        {"answer_key": "0" * 32},
        {"criterion": "kind"},
        {"trial_id": "x"},
        {"case": "ask[v0]"},
    ]
    for row, change in zip(rows[1:], changes, strict=True):
        row |= change
    refused = imported(project, [*rows, rows[0] | {"verdict": "fail"}])
    said = [
        "neither pass",
        "not the one",
        "not the one",
        "no criterion",
        "no trial",
        "does not fit",
        "line 2 is about",
    ]
    for line, (found, wanted) in enumerate(zip(refused.err.splitlines()[1:], said, strict=True), 3):
        assert found.startswith(f"labels.csv:{line}: ") and wanted in found
    assert refused.code == 2 and not Label.objects.exists()


def test_a_case_with_different_answers_needs_its_repeat(project, model):
    project.scenario()
    model.script = ["yes", "yes!"]
    project.run("--repeat", 2, "--concurrency", 1)
    assert "fits 2 different answers" in imported(project, [{"case": "ask", "verdict": "pass"}]).err
    assert imported(project, [{"case": "ask", "repeat": 2.0, "verdict": "pass"}]).code == 0
    assert Label.objects.get().answer == "yes!"


@pytest.mark.lengthy
def test_another_runs_file_is_taken_only_where_the_answers_are_the_same(project, model):
    judged_run(project, model, 1)
    rows = [row | {"verdict": "fail"} for row in exported(project)]
    same = run_of(project)
    model.agent = "yes, but"
    assert imported(project, rows, run_of(project).pk).code == 2
    assert imported(project, rows, same.pk).code == 0 and Label.objects.get().trial == same.trials.get()


def test_inputs_keep_apart_from_the_files_own_columns_and_a_reformatted_figure_is_accepted(project, model):
    project.scenario(description="{task} café", inputs={"task": "Add.", "verdict": "guilty"})
    model.agent = "3.50"
    project.run()
    assert project.tackroom("labels", "export", "last", "--out", "out/labels.csv").code == 0
    assert (project.folder / "out/labels.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    (row,) = exported(project)
    assert (row["input_task"], row["input_verdict"], row["verdict"]) == ("Add.", "guilty", "")
    assert imported(project, [row | {"answer": "3.5", "verdict": "pass"}]).out == "Imported 1 label.\n"


def test_accents_and_repeats_match_however_they_are_written(project, model):
    project.scenario(description="{drink}", inputs={"matrix": [{"label": "café", "drink": "thé"}]})
    model.agent = "yes, très"
    project.run()
    (row,) = exported(project)
    row = {name: normalize("NFD", cell) for name, cell in row.items()} | {"verdict": "fail"}
    for names, repeat in ((("case", "answer"), "1E+00"), (("drink",), "1.00")):
        ended = imported(project, [{name: row[name] for name in (*names, "verdict")} | {"repeat": repeat}])
        assert ended.code == 0, ended.err
    assert in_force() == [("ask[café]", "", "fail", "")]


@pytest.mark.parametrize(
    "answer", ["::yes\x1b[2J\r\n- a\r- b\n::c", "=yes " + "long " * 7000], ids=["odd", "long"]
)
def test_an_awkward_answer_is_still_recognised(project, model, answer):
    project.scenario()
    model.agent = answer
    project.run()
    (row,) = exported(project)
    assert "\x1b" not in row["answer"] and len(row["answer"]) < 32_767
    assert imported(project, [row | {"verdict": "pass"}]).out == "Imported 1 label.\n"
    project.tackroom("labels", "export", "last", "whole.csv")
    assert (
        project.tackroom("labels", "import", "whole.csv").out
        == "Imported 0 labels. 1 row said nothing new.\n"
    )


def test_files_that_hold_no_labels_or_too_many_are_refused(project, model):
    judged_run(project, model, 1)
    for content, said in [
        (b"", "no rows"),
        (b"case,verdict\n", "no rows of labels. Add one for each answer"),
        (b"\0\1", "not text"),
        (b"case,grade\nask[v0],pass", 'no column is named "verdict"'),
        (b"case,verdict" + b"\nask[v0],pass" * 20_001, "over the limit"),
    ]:
        refused = project.tackroom("labels", "import", "last", project.write("bad.csv", content))
        assert refused.code == 2 and said in refused.err


def test_the_page_and_rest_give_and_take_the_same_files(api, project, model):
    run = judged_run(project, model, 2)
    page = f"/runs/{run.pk}/labels"
    text = project.tackroom("labels", "export").out.encode()
    assert api.client.get(f"{page}?format=csv").content == api.client.get(f"/api/v1{page}").content == text
    body = b"case,verdict,mood\nask[v0],pass,fine"
    taken = api.expect(200, "POST", page, body, **{"Content-Type": "text/csv"})
    assert taken["added"] == 1 and '"mood" is left out' in taken["warnings"][0]

    workbook, content = Workbook(), io.BytesIO()
    for row in (["Case", "Verdict"], ["ask[v1]", False]):
        workbook.active.append(row)
    workbook.save(content)
    sent = {"action": "upload", "file": SimpleUploadedFile("labels.xlsx", content.getvalue())}
    assert "Imported 1 label." in api.client.post(page, sent).text
    assert [verdict for _, _, verdict, _ in in_force()] == ["pass", "fail"]
