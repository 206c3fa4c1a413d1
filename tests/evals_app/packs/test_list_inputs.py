import json

import pytest

from evals_app.packs.loader import load_pack
from evals_app.packs.pack import Pack

FORBIDS = [{"type": "contains_none", "values": ["{words}"]}]
PLACES = ["table", "matrix", "inputs", "defaults"]


def load(files, place, value, **fields):
    """A pack whose input `words` is given in that place."""
    given = {"words": value}
    inputs = {"table": {"matrix_file": "../rows.jsonl"}, "matrix": {"matrix": [given]}, "inputs": given}
    files.write("harnesses/clerk/rows.jsonl", json.dumps(given))
    files.write("harnesses/clerk/harness.yaml", {"defaults": given if place == "defaults" else {}})
    files.scenario(inputs=inputs.get(place, {}), **fields)
    return load_pack(files.folder / "harnesses/clerk")


def test_an_answer_with_one_banned_word_of_a_list_fails(project, model):
    load(project, "table", ["refund", "voucher"], assertions=FORBIDS)
    model.agent = "Your refund is approved"
    assert project.run().endings == [("fail", None)]
    model.agent = "No."
    assert project.run().endings == [("pass", None)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", ["contains_none", "contains_any", "contains_all", "file_contains"])
def test_each_item_of_a_list_is_a_value(files, place, kind):
    check = {"type": kind, "values": ["first", "{words}"]} | (
        {"path": "a"} if kind == "file_contains" else {}
    )
    source = load(files, place, ["{words} {topic}", 7, 1.5, True], assertions=[check])
    assert source.problems.all == []
    stored = Pack.model_validate_json(source.pack.model_dump_json(exclude_defaults=True))
    assert stored.cases()[0].assertions[0]["values"] == ["first", "{words} User harness", "7", "1.5", "true"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("value", "filled"), [([1, "b"], ["1", "b"]), ({"n": [2]}, {"n": ["2"]})])
def test_a_list_or_mapping_is_a_whole_argument(files, place, value, filled):
    check = {"type": "tool_called", "name": "find", "arguments": {"ids": "{words}"}, "max": 0}
    tool = {"name": "find", "cases": [{"when": {"ids": "{words}"}, "returns": "found"}]}
    source = load(files, place, value, assertions=[check], tools=[tool])
    (case,) = source.pack.cases()
    assert source.problems.all == []
    assert case.assertions[0]["arguments"] == case.task().tools[0].cases[0].when == {"ids": filled}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", ["contains_none", "contains_any", "contains_all"])
def test_an_empty_list_is_refused(files, place, kind):
    (problem,) = load(files, place, [], assertions=[{"type": kind, "values": ["{words}"]}]).problems.all
    assert problem.is_error and "has nothing to look for" in problem.message


@pytest.mark.parametrize("items", [["a", ""], ["a", None], ["a", ["b"]]])
def test_an_item_that_is_no_text_is_refused(files, items):
    (problem,) = load(files, "table", items, assertions=FORBIDS).problems.all
    assert problem.is_error and 'item 2 of "values"' in problem.message


def test_the_latest_layer_wins_whether_it_is_a_list_or_a_text(files):
    files.write("harnesses/clerk/harness.yaml", {"defaults": {"words": "lowest"}})
    matrix = [{"label": "usual"}, {"words": "c"}, {"words": ["d"]}]
    files.scenario(assertions=FORBIDS, inputs={"words": ["a", "b"], "matrix": matrix})
    cases = load_pack(files.folder / "harnesses/clerk").pack.cases()
    assert [case.assertions[0]["values"] for case in cases] == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize(
    ("value", "template"),
    [
        ('["refund", "voucher"]', "{words}"),
        ("['refund']", "{words}"),
        ("[refund, voucher]", "{words}"),
        ("[]", "{words}"),
        ({"a": "refund"}, "{words}"),
        (["refund"], "your {words}"),
    ],
)
def test_a_list_that_is_searched_for_as_one_text_gets_a_warning(files, value, template):
    (problem,) = load(
        files, "table", value, assertions=[{"type": "contains_none", "values": [template]}]
    ).problems.all
    assert (problem.file.name, problem.line) == ("rows.jsonl", 1) and "as the one text" in problem.message


def test_a_list_that_a_default_text_stands_in_for_gets_a_warning(files):
    files.scenario(description="Use {words}.", inputs={"words": "these", "matrix": [{"words": ["a"]}]})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert "filled with its default instead" in problem.message


def test_a_list_that_fills_only_texts_keeps_its_digests(files):
    checks = [{"type": "equals", "value": "{words}"}]
    source = load(files, "table", [1, "b"], description="Repeat {words}", assertions=checks)
    (case,) = source.pack.cases()
    assert case.assertions == [{"type": "equals", "value": '[1, "b"]'}]
    assert (source.pack.digest, case.task().digest) == (
        "d25890742b622729d8d1f1bf1beac527",
        "7c8b188855ddde0c7468d4173c1bc456",
    )


def test_a_list_that_nothing_uses_gets_a_warning(files):
    files.scenario(assertions=FORBIDS, inputs={"words": ["a"], "matrix": [{"wrods": ["b"]}]})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert '"wrods" never reaches the model' in problem.message


def test_a_list_that_is_repeated_past_the_limit_is_refused(files):
    checks = [{"type": "contains_any", "values": ["{words}"] * 2000}]
    (problem,) = load(files, "inputs", ["x" * 100] * 100, assertions=checks).problems.all
    assert problem.is_error and "over the limit" in problem.message
