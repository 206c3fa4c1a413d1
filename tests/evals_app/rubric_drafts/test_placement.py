"""Each edit is read back by the real loader."""

import random
from textwrap import dedent

import pytest

from evals_app.packs.loader import load_pack
from evals_app.packs.pack import Criterion
from evals_app.packs.scenarios.presets import PRESETS
from evals_app.rubric_drafts.placement import RubricEdit
from evals_app.rubric_drafts.saving import is_same

SCENARIO = "scenarios/a.yaml"
LAYOUTS = {
    "inline": {
        SCENARIO: """
            description: Hi  # kept
            optional_eval:
              rubric: Old.  # kept
              min_score: 0.5
        """
    },
    "file": {
        SCENARIO: "description: Hi  # kept\r\noptional_eval: {rubric_file: ..\\rubrics\\r.txt}\r\n",
        "rubrics/r.txt": "Old.\r\n",
    },
    "manifest": {
        "harness.yaml": """
            optional_eval:  # kept
              rubric_file: rubrics/r.txt
              criteria:
                true: {preset: faithful, rubric: Mind dates., min_score: 0.5}
        """,
        SCENARIO: "description: Hi  # kept\noptional_eval:\n  reference: Hello\n",
        "rubrics/r.txt": "Old.\n",
    },
    "both": {
        "harness.yaml": """
            optional_eval:
              min_score: 0.4  # kept
              criteria:
                shared: {preset: relevant}
        """,
        SCENARIO: """
            description: Hi  # kept
            optional_eval:
              criteria:
                own:
                  rubric_file: ../rubrics/r.txt
        """,
        "rubrics/r.txt": "Old.\n",
    },
}
TEXTS = ["New.", "no", "0.5", "Two\n\nparts: # not a comment\n  indented", '"Łódź" {topic}', "- a\n- b"]


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def rubric_in(folder):
    source = load_pack(folder)
    assert not source.problems.errors
    return source.pack.scenarios[0].rubric


def edited(folder, layout, change):
    files = {path: dedent(text).encode() for path, text in ({"harness.yaml": ""} | layout).items()}
    write(folder, files)
    old = rubric_in(folder)
    new = change(old)
    edit = RubricEdit(files, old, new)
    edit.add_scenario(SCENARIO)
    changes = edit.changes()
    write(folder, changes)
    assert is_same(rubric_in(folder), new)
    for path, content in changes.items():
        assert content.count(b"# kept") >= files[path].count(b"# kept") - (old.text != new.text == "")
        assert (b"\r\n" in content) == (b"\r\n" in files[path])
    return changes, edit


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_draft_is_read_back_as_it_was_written(tmp_path, name):
    chance = random.Random(name)

    def change(old):
        criteria = [
            Criterion(
                name=each.name,
                text=chance.choice([each.text, f"{each.text}\n\nMore.", f"{each.text} More.", *TEXTS]),
                min_score=chance.choice([each.min_score, 0, 1]),
            )
            for each in old.criteria
            if chance.random() < 0.6
        ]
        criteria += [Criterion(name="no: 1", text=chance.choice(TEXTS), min_score=0.7)] * chance.randrange(2)
        text = chance.choice([old.text, "", *TEXTS]) or ("" if criteria else "New.")
        model, least = chance.choice([None, "openai/other"]), chance.choice([old.min_score, 0, 0.85])
        return old.model_copy(update={"text": text, "criteria": criteria, "model": model, "min_score": least})

    for _ in range(25):
        edited(tmp_path, LAYOUTS[name], change)


@pytest.mark.parametrize(
    ("name", "update", "files"),
    [
        ("inline", {"text": "New."}, [SCENARIO]),
        ("file", {"text": "New."}, ["rubrics/r.txt"]),
        ("manifest", {"text": "New.", "min_score": 1}, ["harness.yaml", "rubrics/r.txt"]),
        ("both", {"min_score": 1}, ["harness.yaml"]),
        ("both", {"model": "openai/other"}, [SCENARIO]),
    ],
)
def test_a_value_is_written_where_the_rubric_lives(tmp_path, name, update, files):
    changes, _ = edited(tmp_path, LAYOUTS[name], lambda old: old.model_copy(update=update))
    assert sorted(changes) == files


def test_an_addition_to_a_preset_keeps_the_preset(tmp_path):
    criteria = [Criterion(name="true", text=f"{PRESETS['faithful']}\n\nMind prices.", min_score=0.5)]
    changes, _ = edited(
        tmp_path, LAYOUTS["manifest"], lambda old: old.model_copy(update={"criteria": criteria})
    )
    assert b"{preset: faithful, rubric: Mind prices., min_score: 0.5}" in changes["harness.yaml"]


def test_a_rubric_file_outside_the_pack_is_left_alone(tmp_path):
    (tmp_path / "shared.txt").write_text("Old.")
    layout = {SCENARIO: "description: Hi\noptional_eval: {rubric_file: ../../shared.txt}\n"}
    changes, edit = edited(tmp_path / "pack", layout, lambda old: old.model_copy(update={"text": "New."}))
    assert list(changes) == [SCENARIO] and edit.detached == {"../../shared.txt"}
