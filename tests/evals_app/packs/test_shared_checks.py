"""Checks in the manifest, inputs in fixtures' paths and rubrics, and the mistakes that those allow."""

import pytest

from evals_app.packs.loader import load_pack

MANIFEST = "harnesses/clerk/harness.yaml"
KIND = {"rubric": "Kind.", "min_score": 0.5}


def load(files):
    return load_pack(files.folder / "harnesses/clerk")


def problems(files):
    return [
        (each.where.removeprefix("harnesses/clerk/"), each.is_error, each.message)
        for each in load(files).problems.all
    ]


def test_the_manifests_checks_apply_to_every_scenario(project, model):
    project.scenario("bare", assertions=[])
    project.scenario("own", inputs={"word": "sorry"})
    project.write("harnesses/clerk/tone.txt", "Polite about {word}.")
    project.write(
        MANIFEST,
        {
            "defaults": {"word": "refund"},
            "assertions": [{"type": "contains_none", "values": ["{word}"]}],
            "optional_eval": {"rubric_file": "tone.txt", "min_score": 0.5},
        },
    )
    model.agent = "yes, sorry"
    outcome = project.run("--strict", "--concurrency", 1)
    assert [(each["outcome"], len(each["assertion_results"])) for each in outcome.results] == [
        ("pass", 1),
        ("fail", 2),
    ]
    assert ["Polite about refund." in each.last for each in model.judged] == [True, False]


def test_criteria_are_merged_by_name_and_the_scenario_wins(files):
    files.scenario(optional_eval={"criteria": {"kind": KIND | {"min_score": 0.9}, "own": KIND}})
    files.write(
        MANIFEST, {"optional_eval": {"model": "openai/judge", "criteria": {"kind": KIND, "shared": KIND}}}
    )
    (scenario,) = load(files).pack.scenarios
    assert {each.name: each.min_score for each in scenario.rubric.calls} == {
        "kind": 0.9,
        "own": 0.5,
        "shared": 0.5,
    }
    assert scenario.rubric.model == "openai/judge" and not problems(files)


def test_a_judge_named_in_the_manifest_does_not_make_every_scenario_judged(files):
    files.scenario("plain")
    files.write(MANIFEST, {"optional_eval": {"model": "openai/judge"}})
    assert problems(files) == [
        ("harness.yaml:1", False, 'no scenario is judged, so this has no effect. Add "rubric" or "criteria".')
    ]
    files.scenario("judged", optional_eval=KIND)
    assert [each.rubric and each.rubric.model for each in load(files).pack.scenarios] == [
        "openai/judge",
        None,
    ]


def test_a_rubric_that_replaces_the_manifests_is_said_to(files):
    files.scenario(optional_eval={"rubric": "Own."})
    files.write(MANIFEST, {"optional_eval": KIND})
    ((_, is_error, message),) = problems(files)
    assert not is_error and "replaces the manifest's" in message
    assert load(files).pack.scenarios[0].rubric.model_dump(include={"text", "min_score"}) == {
        "text": "Own.",
        "min_score": 0.5,
    }


def test_a_mistake_in_the_manifest_is_reported_once_at_its_own_line(files):
    files.scenario("one")
    files.scenario("two", optional_eval={"criteria": {"own": KIND}})
    files.write(
        MANIFEST,
        """
        assertions:
          - {type: min_chars, value: 1}
          - {type: min_char, value: 1}
        optional_eval:
          criteria:
            kind: {rubric: Kind., min_score: 8}
          modle: openai/judge
        """,
    )
    assert [each[:2] for each in problems(files)] == [(f"harness.yaml:{line}", True) for line in (3, 6, 7)]


def test_a_row_chooses_its_fixture(project, model):
    for name in ("rules", "a", "b"):
        project.write(f"harnesses/clerk/data/{name}.txt", f"Text of {name}.")
    project.write("harnesses/clerk/data/rows.csv", "Document\na.txt\n b.txt \n")
    project.scenario(
        fixtures=["../data/{document}", "../data/rules.txt"], inputs={"matrix_file": "../data/rows.csv"}
    )
    assert project.run("--strict", "--concurrency", 1).code == 0
    sent = [[f"Text of {name}." in each.last for name in ("a", "b", "rules")] for each in model.asked]
    assert sent == [[True, False, True], [False, True, True]]
    project.write("harnesses/clerk/data/b.txt", "Changed.")
    assert project.tackroom("runs", "regrade", "last", "--json").endings == [
        ("pass", None),
        ("skip", "task_changed"),
    ]


def test_a_fixture_that_a_row_names_wrongly_is_reported_at_that_row(files):
    files.write("harnesses/clerk/data/a.txt", "Text.")
    files.write("harnesses/clerk/data/rows.csv", "label,document\none,a.txt\ntwo,gone.txt\nthree,\n")
    files.scenario(fixtures=["../data/{document}"], inputs={"matrix_file": "../data/rows.csv"})
    missing, blank = problems(files)
    assert missing[:2] == ("data/rows.csv:3", True) and '"../data/gone.txt" was not found' in missing[2]
    assert blank[:2] == ("data/rows.csv:4", True) and "missing or blank" in blank[2]


def test_a_row_of_an_upload_cannot_choose_a_file_outside_it(files):
    files.write("private.txt", "Secret.")
    files.scenario(fixtures=["{document}"], inputs={"matrix": [{"document": "../../../private.txt"}]})
    folder = files.folder / "harnesses/clerk"
    source = load_pack(folder, confined_to=folder.resolve())
    assert "is outside the pack" in source.problems.errors[0].message and not source.pack.texts


def test_a_file_with_braces_in_its_name_is_still_read(files):
    files.write("harnesses/clerk/{topic}.txt", "Text.")
    files.scenario(fixtures=["../{topic}.txt"])
    assert "Text." in load(files).pack.cases()[0].task().description


@pytest.mark.parametrize(
    ("optional_eval", "rows", "is_error", "said"),
    [
        (
            KIND | {"rubric": "Is {solutoin}."},
            "q,solution\na,b\n",
            True,
            "no such column. Did you mean {solution}?",
        ),
        (
            KIND | {"reference": "{solution}"},
            "q,solution\na,b\nc,\n",
            True,
            "the reference of ask[variant_2] is blank",
        ),
        (KIND | {"reference": "{solution}"}, None, True, "{solution} matches no input"),
        (KIND | {"rubric": "Is {solution}."}, None, False, "{solution} matches no input"),
        (KIND | {"rubric": "Is {{q}}."}, "q\na\n", False, "leaves braces in the text"),
        ({"criteria": {"right": {"preset": "correct", "min_score": 1}}}, None, True, 'Add "reference"'),
        (
            {"criteria": {"right": {"preset": "right", "min_score": 1}}},
            None,
            True,
            "correct, faithful or relevant",
        ),
        ({"criteria": {"right": {"min_score": 1}}}, None, True, 'needs "rubric", "rubric_file" or "preset"'),
        ({"criteria": {"right": "Is right."}}, None, True, "must be a mapping"),
        ({"criteria": {"right": KIND | {"min_scor": 1}}}, None, True, 'Did you mean "min_score"?'),
        ({"criteria": {"right": {"rubric": "Is right."}}}, None, False, "cannot fail the case"),
        ({"criteria": {"x" * 65: KIND}}, None, True, "cannot name a score"),
        ({"criteria": {f"c{n}": KIND for n in range(21)}}, None, True, "over the limit of 20"),
        ({"criteria": {}}, None, True, '"criteria" is empty'),
        (KIND | {"criteria": {"judge": KIND}}, None, True, "Rename this criterion"),
        ({"reference": "Yes."}, None, False, 'nothing compares the answer with "reference"'),
    ],
)
def test_what_would_reach_the_judge_wrongly_is_reported(files, optional_eval, rows, is_error, said):
    table = {"description": "{q}", "inputs": {"matrix_file": "../rows.csv"}} if rows else {}
    files.write("harnesses/clerk/rows.csv", rows or "")
    files.scenario(optional_eval=optional_eval, **table)
    assert [each[1] for each in problems(files) if said in each[2]] == [is_error], problems(files)


def test_json_in_a_rubric_is_no_placeholder_and_a_reference_alone_is_no_check(files):
    files.scenario(optional_eval=KIND | {"rubric": 'Like {"days": 30}.'})
    assert not problems(files)
    files.scenario(assertions=[], optional_eval={"reference": "Yes."})
    assert any("has no checks" in message for _, _, message in problems(files))
