"""An edit or a merge is refused, or else keeps all that it was not asked to change."""

import pytest
import yaml

from evals_app.authoring import form_edits
from evals_app.authoring.scenario_form import ScenarioForm
from evals_app.packs.storage.file_merge import Unmergeable, merge_file
from evals_app.packs.yaml_text.editing import REMOVE, UneditableYaml, read_mapping, with_values
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.line_diff import unified_diff
from harnesses_app.lib.line_merge import merge_lines
from tests.fuzz.mutations import TEXTS, as_file, as_typed, mutated, mutated_text, with_raw_values
from tests.fuzz.samples import SCENARIOS, WORDS, YAML_SYNTAX

pytestmark = pytest.mark.slow


def scenario_text(chance):
    scenario = chance.choice(SCENARIOS)
    scenario = mutated(chance, scenario, WORDS) if chance.random() < 0.6 else scenario
    style = {"default_flow_style": chance.choice([False, None, True]), "width": chance.choice([20, 80])}
    text = with_raw_values(yaml.safe_dump(scenario, sort_keys=False, **style))
    for _ in range(chance.choice((0, 0, 1, 2))):
        text = mutated_text(chance, text, (*YAML_SYNTAX, " # note\n", "\r\n"))
    return as_typed(text)


def locations(value, parent=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*parent, key)
        yield from locations(value[key], (*parent, key))


def test_values_set_in_yaml(fuzz):
    def attempt(chance):
        text, typed = scenario_text(chance), as_typed(mutated_text(chance, "Two\nlines.", YAML_SYNTAX))
        value = chance.choice([REMOVE, typed, typed, [typed], {"a": typed}])
        try:
            before = read_mapping(text)
            location = chance.choice([*locations(before), ("new",)])
            after = read_mapping(with_values(text, {location: value}))
        except UneditableYaml:
            return False
        assert all(after[key] == before[key] for key in before if key != location[0])
        if value is not REMOVE:
            for step in location:
                after = after[step]
            assert after == value
        return True

    fuzz(attempt)


def test_the_scenario_form(fuzz):
    def attempt(chance):
        wanted = as_typed(chance.choice([*WORDS, *TEXTS]))
        try:
            form = ScenarioForm(scenario_text(chance))
            control, part = (
                chance.choice(list(form.controls.values())),
                chance.choice(list(form.parts.values())),
            )
            typed = {control.name: as_typed(mutated_text(chance, control.text, YAML_SYNTAX))}
            edit = chance.choice(
                [
                    lambda: form_edits.with_typed(form, typed),
                    lambda: form_edits.with_typed(form, typed),
                    lambda: form_edits.with_part_added(form, part.name, wanted),
                    lambda: form_edits.with_part_removed(form, part.name),
                    lambda: form_edits.with_column_added(form, wanted),
                    lambda: form_edits.with_column_removed(form, chance.choice([*form.columns, wanted])),
                ]
            )
            edited = edit()
        except UserError:
            return False
        return bool(ScenarioForm(edited))

    fuzz(attempt)


def test_merges(fuzz):
    def edited(chance, text):
        for _ in range(chance.randint(1, 3)):
            text = mutated_text(chance, text, ("\n", "\r\n", "<<<<<<< a\n", "=======\n", "-\n", "1\n"))
        return as_typed(text)

    def attempt(chance):
        base = "".join(f"{chance.randrange(9)}\n" for _ in range(chance.choice([3, 20, 600])))
        mine, theirs = edited(chance, base), edited(chance, base)
        unified_diff(mine.split("\n"), theirs.split("\n"), "mine", "theirs")
        merged = merge_lines(base, mine, theirs)
        old, own, other = (set(text.replace("\r\n", "\n").split("\n")) for text in (base, mine, theirs))
        kept = {
            line
            for text in (merged.text, *(each.theirs for each in merged.overlaps))
            for line in text.split("\n")
        }
        assert (own | other) - old <= kept
        try:
            merge_file(
                *(as_file(chance, text) if chance.random() < 0.95 else None for text in (base, mine, theirs))
            )
        except Unmergeable:
            return False
        return True

    fuzz(attempt)
