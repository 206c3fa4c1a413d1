import random
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from django.template.loader import render_to_string

import evals_app
from evals_app.authoring import form_edits
from evals_app.authoring.scenario_form import MAX_CONTROLS, MAX_TABLE_ROWS, ScenarioForm
from evals_app.packs.yaml_text.editing import UneditableYaml, read_mapping
from harnesses_app.lib.errors import UserError
from tests.evals_app.packs.test_yaml_editing import check_random_edit
from tests.support.forms import fields_of

EXAMPLES = sorted((Path(evals_app.__file__).parent / "examples").rglob("scenarios/*.yaml"))


def sent_by_a_browser(form):
    page = BeautifulSoup(render_to_string("scenarios/form.html", {"form": form}), "html.parser")
    return {name: text.replace("\r\n", "\n") for name, text in fields_of(page).items()}


def check_nothing_is_lost(text):
    form = ScenarioForm(text)
    fields = sent_by_a_browser(form)
    assert {control.name for control in form.controls.values() if control.kind != "flag"} <= fields.keys()
    assert form_edits.with_typed(form, fields) == text
    edited = form_edits.with_typed(form, fields | {"case.id": "renamed"})
    assert read_mapping(edited) == form.data | {"id": "renamed"}


@pytest.mark.lengthy
def test_the_form_changes_only_what_was_typed_whatever_the_file_holds():
    chance = random.Random(18)
    for path in EXAMPLES:
        text = path.read_text()
        check_nothing_is_lost(text)
        for _ in range(4):
            text = check_random_edit(text, chance)
        check_nothing_is_lost(text)


def test_a_section_goes_with_its_last_entry():
    form = ScenarioForm("description: Hi\noptional_eval:\n  criteria:\n    a.b: {preset: relevant}\n")
    assert form_edits.with_part_removed(form, form.criteria.items[0].name) == "description: Hi\n"


def test_a_new_column_starts_from_the_input_that_it_replaces():
    form = ScenarioForm("inputs:\n  city: Oslo\n  matrix:\n  - {label: a}\n")
    assert form_edits.with_column_added(form, "{city}").endswith("- {label: a, city: Oslo}\n")
    with pytest.raises(UserError, match="name of a setting"):
        form_edits.with_column_added(form, "assertions")


def test_a_table_past_the_limit_is_kept_but_not_shown():
    text = "inputs:\n  matrix:\n" + "  - {n: 1}\n" * MAX_TABLE_ROWS
    with pytest.raises(UserError, match="at most 50 variants"):
        form_edits.with_part_added(ScenarioForm(text), "case.inputs.matrix", "")
    assert ScenarioForm(f"{text}  - {{n: 2}}\n").variants is None
    check_nothing_is_lost(f"{text}  - {{n: 2}}\n")


def test_a_scenario_with_too_many_settings_has_no_form():
    with pytest.raises(UneditableYaml, match="too many for the form"):
        ScenarioForm("fixtures:\n" + "- a\n" * MAX_CONTROLS)


@pytest.mark.parametrize("key", ["rubric", "rubric_file"])
def test_the_pass_mark_that_the_form_shows_comes_and_goes_with_the_rubric(key):
    form = ScenarioForm("description: Hi\n")
    judged = form_edits.with_typed(form, sent_by_a_browser(form) | {f"case.optional_eval.{key}": "kind"})
    assert read_mapping(judged)["optional_eval"] == {key: "kind", "min_score": "0.7"}
    form = ScenarioForm(judged)
    blanked = sent_by_a_browser(form) | {f"case.optional_eval.{key}": ""}
    assert form_edits.with_typed(form, blanked) == "description: Hi\n"
