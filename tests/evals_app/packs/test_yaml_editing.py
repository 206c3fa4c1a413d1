import copy
import difflib
import random
from pathlib import Path

import pytest

import evals_app
from evals_app.grading.scalars import Plain, typed
from evals_app.packs.yaml_text.editing import REMOVE, UneditableYaml, read_mapping, with_values

SCENARIO = """\
# Asked by the returns desk 🙂
id: refund   # keep this
description: >
  A long task that was
  folded by hand.

tags: [no, 1.10, '12:30']
assertions:
    # The first check.
    - type: min_chars
      value: 010
    # The second check.
    - {type: contains_any, values: ["a", b]}
optional_eval: &judge
    rubric: |  # strict
        Be fair.
    min_score: 0.70
x-other:
    <<: *judge
    model:
x-same: *judge
"""
TEXTS = [
    *("no", "1.10", "12:30", "", " ", "null", "~", "a: b", "#x", "a #b", "- x", "{x}", "it's", '"q"', "é🙂"),
    *("a\nb", "a\n", "a\n\n", " a\nb", "\n", "a\n  b\n\n# c\n", "a\tb", "a\r\nb", "\x85", "\u2028", "“q”"),
    *("\\d+", "x, y", "? x", "*a", "&a", "!a", "<<", "---", "a\n---\n", "a \nb ", "word " * 60, "a:", "1e5"),
]


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return [line.rstrip("\r\n") for line in lines if line[0] in "+-"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({("id",): "return"}, ["- id: refund   # keep this", "+ id: return   # keep this"]),
        ({("tags", 2): "x"}, ["- tags: [no, 1.10, '12:30']", "+ tags: [no, 1.10, 'x']"]),
        (
            {("tags", 0): REMOVE, ("tags", 3): "5"},
            ["- tags: [no, 1.10, '12:30']", "+ tags: [1.10, '12:30', \"5\"]"],
        ),
        ({("assertions", 0, "value"): 20}, ["-       value: 010", "+       value: 20"]),
        ({("assertions", 0): REMOVE}, ["-     - type: min_chars", "-       value: 010"]),
        ({("assertions", 2): {"type": "json_parse"}}, ["+     - type: json_parse"]),
        ({("inputs", "topic"): "bikes"}, ["+ inputs:", "+     topic: bikes"]),
        ({("x-other", "min_score"): 1}, ["+     min_score: 1"]),
        ({("inputs", "topic"): REMOVE, ("id",): "refund"}, []),
    ],
)
@pytest.mark.parametrize("start, line_break", [("", "\n"), ("\ufeff", "\r\n")])
def test_an_edit_changes_only_its_own_lines(changes, expected, start, line_break):
    before = start + SCENARIO.replace("\n", line_break)
    after = with_values(before, changes)
    assert changed_lines(before, after) == expected
    assert after.count("\n") == after.count(line_break)


def test_changing_an_anchored_value_leaves_its_aliases_with_the_old_one():
    after = with_values(SCENARIO, {("optional_eval", "rubric"): "Be kind.\nBe brief.\n"})
    data = read_mapping(after)
    assert "    rubric: |  # strict\n        Be kind.\n        Be brief.\n" in after
    assert data["x-same"]["rubric"] == data["x-other"]["rubric"] == "Be fair.\n"


def test_a_whole_list_is_matched_with_the_items_that_it_had():
    before = "values:\n- a  # first\n- b  # second\n- c  # third"
    assert (
        with_values(before, {("values",): ["new", "a", "c"]}) == "values:\n- new\n- a  # first\n- c  # third"
    )


def test_only_plain_text_may_be_read_as_a_number():
    after = with_values("# Empty.\n", {("a",): "0.5", ("b",): Plain("0.5"), ("c",): "no", ("d",): True})
    assert after == '# Empty.\na: "0.5"\nb: 0.5\nc: "no"\nd: true\n'


def test_a_change_after_a_last_explicit_key_is_left_to_the_user():
    with pytest.raises(UneditableYaml, match="Make it in the YAML"):
        with_values("? a\n", {("b",): "c"})


@pytest.mark.parametrize("text", ["a: [", "- a\n", "a: 1\na: 2\n"])
def test_a_file_that_cannot_be_read_is_refused(text):
    with pytest.raises(UneditableYaml):
        with_values(text, {("a",): "b"})


def locations(value, location=()):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else None
    if location:
        yield location
    if steps is not None:
        yield (*location, "added" if isinstance(value, dict) else len(value))
        for step in steps:
            yield from locations(value[step], (*location, step))


def random_value(chance, depth=0):
    kind = chance.random() if depth < 2 else 1
    if kind < 0.15:
        return [random_value(chance, depth + 1) for _ in range(chance.randrange(3))]
    if kind < 0.3:
        return {key: random_value(chance, depth + 1) for key in chance.sample(["a", "no", "b c", "1"], 2)}
    return chance.choice([*TEXTS, 3, 0.5, True, None])


def check_random_edit(text, chance):
    expected = copy.deepcopy(typed(read_mapping(text)))
    location = chance.choice(list(locations(expected)))
    value = REMOVE if chance.random() < 0.25 else random_value(chance)
    parent, step = expected, location[-1]
    for outer in location[:-1]:
        parent = parent[outer]
    if isinstance(parent, list):
        parent[step : step + 1] = [] if value is REMOVE else [value]
    elif value is REMOVE:
        parent.pop(step, None)
    else:
        parent[step] = value
    after = with_values(text, {location: value})
    assert typed(read_mapping(after)) == expected, (text, location, value)
    return after


@pytest.mark.lengthy
def test_random_edits_are_read_back_as_they_were_given():
    chance = random.Random(18)
    examples = sorted((Path(evals_app.__file__).parent / "examples").rglob("scenarios/*.yaml"))
    for text in [*[SCENARIO, SCENARIO.rstrip()] * 10, *(path.read_text() for path in examples)]:
        edited = text
        for _ in range(8):
            edited = check_random_edit(edited, chance)


@pytest.mark.parametrize(
    ("wanted", "block"),
    [
        ("One 2 three four.\n", ">  # why\n  One 2\n  three four.\n"),
        ("Zero One two and three four. Five.\n", ">  # why\n  Zero One two and\n  three four. Five.\n"),
        ("two three\n", ">  # why\n  two\n  three\n"),
        ("One two\nthree four.\n", "|  # why\n  One two\n  three four.\n"),
    ],
)
def test_folded_text_keeps_its_lines_unless_a_line_break_is_added(wanted, block):
    text = "a: >  # why\n  One two\n  three four.\n\nb: 1\n"
    assert with_values(text, {("a",): wanted}) == f"a: {block}\nb: 1\n"
