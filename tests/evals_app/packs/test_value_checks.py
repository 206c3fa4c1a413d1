"""`number`, `json_match` and `whole_words`, from a pack's files to a verdict."""

import json

import pytest

from evals_app.packs.loader import load_pack

NUMBER = {"type": "number", "value": "{answer}"}
MATCH = {"type": "json_match", "value": "{answer}"}


def with_table(project, name, rows, check):
    project.write(f"harnesses/clerk/{name}", rows)
    project.scenario(description="{question}", inputs={"matrix_file": f"../{name}"}, assertions=[check])


def problems(files):
    return load_pack(files.folder / "harnesses/clerk").problems.all


def outcomes(ran):
    return [outcome for outcome, _ in ran.endings]


def test_the_table_recipe_fails_180_for_18(project, model):
    with_table(project, "rows.csv", 'question,answer\nA,18\nB,18\nC,"1,000"\n', NUMBER)
    model.agent = lambda request: {"A": "So $18.", "B": "180", "C": "1000"}[request.last[0]]
    assert outcomes(project.run()) == ["pass", "fail", "pass"]


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        *((NUMBER, "18", bad) for bad in ("n/a", "17-18", '"3,5"', "")),
        *((MATCH, "[1]", bad) for bad in ("Oslo", "18", "{'a': 1}", "", "[" * 60 + "]" * 60)),
    ],
)
def test_a_bad_cell_is_an_error_at_its_row(files, check, good, bad):
    with_table(files, "rows.csv", f"question,answer\nA,{good}\nB,{bad}\n", check)
    (problem,) = problems(files)
    assert problem.is_error and "rows.csv:3" in str(problem) and '"value"' in problem.message


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        (
            "rows.jsonl",
            json.dumps({"question": "Q", "answer": {"to": 'O"slo', "ids": [1, None], "ok": True}}),
        ),
        ("rows.tsv", 'question\tanswer\nQ\t{"to": "O\\"slo", "ids": [1, null], "ok": true}\n'),
    ],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_cell_fills_a_json_value_whole(project, model, name, rows, is_nested):
    def wrapped(value):
        return {"trip": value} if is_nested else value

    inner = MATCH | {"value": wrapped("{answer}")}
    with_table(
        project, name, rows, {"type": "any_of", "assertions": [inner, {"type": "equals", "value": "x"}]}
    )
    assert problems(project) == []
    model.script = [
        json.dumps(wrapped({"to": 'O"slo', "ids": [n, None], "ok": True, "x": 0})) for n in (1, 2)
    ]
    assert outcomes(project.run("--repeat", 2, "--concurrency", 1)) == ["pass", "fail"]


@pytest.mark.parametrize("value", [{"to": "in {city}"}, '{"to": "in {city}"}'])
def test_an_input_fills_a_text_inside_a_json_value_and_cannot_add_keys(files, value):
    files.scenario(inputs={"city": 'a", "to": "b'}, assertions=[MATCH | {"value": value}])
    source = load_pack(files.folder / "harnesses/clerk")
    assert source.problems.all == []
    assert source.pack.cases()[0].assertions[0]["value"] == {"to": 'in a", "to": "b'}


@pytest.mark.parametrize("value", [{}, "{}", "{answer}"])
def test_an_empty_json_value_gets_a_warning(files, value):
    with_table(files, "rows.csv", "question,answer\nA {answer},{}\n", MATCH | {"value": value})
    (warning,) = [problem for problem in problems(files) if "any JSON mapping" in problem.message]
    assert not warning.is_error


def test_validate_warns_where_an_echo_has_the_number(files):
    rows = "question,answer\nWhat is 18 times 1?,18\n"
    with_table(files, "rows.csv", rows, NUMBER)
    assert files.tackroom("validate", "--strict").code == 0
    with_table(files, "rows.csv", rows, NUMBER | {"which": "any"})
    ran = files.tackroom("validate", "--strict")
    assert ran.code == 2 and "the task echoed back" in ran.out + ran.err


def test_whole_words_apply_to_a_file(project):
    project.write("harnesses/clerk/work/total.txt", "180")
    checks = [
        {"type": "file_contains", "path": "total.txt", "values": [n], "whole_words": True} for n in (18, 180)
    ]
    project.scenario(workspace={"total.txt": "../work/total.txt"}, assertions=checks)
    assert [check["pass"] for check in project.run().result["assertion_results"]] == [False, True]
