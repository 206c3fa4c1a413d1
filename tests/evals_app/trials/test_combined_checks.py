"""`any_of`, `not` and `name`, through the command."""

import json

import jsonschema
import pytest
from pydantic import TypeAdapter, ValidationError

from evals_app.packs.loader import load_pack
from evals_app.packs.received import ReceivedPack
from tests.support.model_server import calls

YES = {"type": "equals", "value": "yes"}
NO = {"type": "equals", "value": "no"}
# The tested model has no price, so this can be neither passed nor failed.
UNDECIDED = {"type": "max_cost", "value": 1}


def any_of(*assertions, **settings):
    return {"type": "any_of", "assertions": list(assertions), **settings}


def negated(fields):
    return fields | {"not": True}


def nested(depth):
    return any_of(NO, nested(depth - 1)) if depth else YES


def messages(files):
    return [problem.message for problem in load_pack(files.folder / "harnesses/clerk").problems.all]


def test_verdicts(project, model):
    passes, fails, error = ("pass", None), ("fail", None), ("error", "cost_unknown")
    expected = [
        (any_of(NO, YES), passes),
        (any_of(NO, negated(YES)), fails),
        (negated(any_of(NO, YES)), fails),
        (negated(any_of(NO, negated(YES))), passes),
        (nested(5), passes),
        (negated(UNDECIDED), error),
        (any_of(NO, UNDECIDED), error),
        (any_of(YES, UNDECIDED), passes),
        (negated(any_of(NO, UNDECIDED)), error),
        (negated(any_of(YES, UNDECIDED)), fails),
    ]
    project.scenario(assertions=[], inputs={"matrix": [{"assertions": [check]} for check, _ in expected]})
    model.agent = "yes"
    ran = project.run()
    assert ran.endings == [ending for _, ending in expected]
    assert ran.results[2]["assertion_results"][0]["wanted"] == 'not ("no", or "yes")'
    assert "max_cost could not be decided" in ran.results[7]["warnings"][0]


def test_a_negated_check_is_as_strict_about_typography_as_one_that_forbids(project, model):
    phrase = {"type": "contains_any", "values": ["I can\u2019t"]}
    project.scenario(
        assertions=[negated(phrase), negated(any_of(phrase, NO)), negated(any_of(negated(phrase), NO))]
    )
    model.agent = "I can't"
    assert [check["pass"] for check in project.run().result["assertion_results"]] == [False, False, False]


def test_names_give_scores_in_turns_and_inside_any_of(project, model):
    turn = {"say": "Sure?", "assertions": [any_of(YES | {"name": "agrees"}, NO, name="clear")]}
    checks = [
        negated(NO) | {"name": "agrees"},
        UNDECIDED | {"name": "cheap"},
        {"type": "tool_called", "tool": "find", "name": "searched"},
        {"type": "tool_not_called", "name": "find", "not": True},
    ]
    project.scenario(turns=[turn, "Really?"], tools=[{"name": "find", "returns": "it"}], assertions=checks)
    model.script = [calls("find"), "maybe", "no", "yes"]
    result = project.run().result
    assert result["scores"] == {"clear": 1, "agrees": 0.5, "searched": 1}
    assert [check["pass"] for check in result["assertion_results"]] == [True, True, False, True, True]


def test_a_table_fills_inner_checks_and_a_regrade_reads_them_again(project, model):
    def write(rows):
        project.write("harnesses/clerk/rows.jsonl", "\n".join(map(json.dumps, rows)))

    words = {"type": "contains_any", "values": ["{words}"], "name": "in_words"}
    check = any_of({"type": "number", "value": "{n}"}, words)
    write([{"n": 2, "words": ["two", "a pair"]}, {"n": 3, "words": ["three"]}])
    project.scenario(inputs={"matrix_file": "../rows.jsonl"}, assertions=[check])
    model.agent = "A pair."
    assert [each["scores"] for each in project.run().results] == [{"in_words": 1}, {"in_words": 0}]
    project.scenario(inputs={"matrix_file": "../rows.jsonl"}, assertions=[negated(check)])
    again = project.tackroom("runs", "regrade", "last", "--json")
    assert again.endings == [("fail", None), ("pass", None)] and len(model.asked) == 2
    assert project.tackroom("runs", "show", "last", "--json").results == again.results


def test_the_digest_of_checks_ignores_names_but_not_negation(project):
    tool = {"type": "tool_called", "name": "find", "not": True, "max": 2}
    variants = [
        [any_of(YES, tool)],
        [any_of(YES | {"name": "a"}, tool | {"tool": "find", "name": "b"}, name="c")],
        [any_of(negated(YES), tool)],
        [any_of(YES, tool | {"name": "other"})],
    ]
    project.scenario(assertions=[], inputs={"matrix": [{"assertions": checks} for checks in variants]})
    plain, named, *others = (each["checks_digest"] for each in project.run().results)
    assert plain == named and plain not in others


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (nested(6), "nested more than 5 deep"),
        (any_of(*[YES] * 51), "limit of 50"),
        (any_of(*[any_of(*[YES] * 50)] * 4), "more than 200"),
        (any_of(), "is empty"),
        (any_of(YES), "only one assertion"),
        (any_of(YES, "equals"), "must be a mapping"),
        (any_of(YES, {"type": "regex", "pattern": "("}), '"pattern"'),
        (any_of(YES, NO | {"turn": 2}), 'unknown key "turn"'),
        (YES | {"not": "perhaps"}, "true or false"),
        (YES | {"name": "judge"}, "the judge's score"),
        ({"type": "tool_called", "tool": "find", "name": "judge"}, "the judge's score"),
        ({"type": "tool_called"}, 'needs "name"'),
        (negated({"type": "json_schema", "schema": {}}), "any JSON satisfies it"),
    ],
)
def test_mistakes(files, check, said):
    files.scenario(assertions=[check])
    (message,) = messages(files)
    assert said in message


def test_warnings_follow_negation(files):
    files.scenario(expected_output="yes", assertions=[negated(any_of(YES, NO))])
    assert messages(files) == []
    files.scenario(expected_output="yes", assertions=[negated(any_of(negated(YES), NO))])
    assert "text that an assertion requires" in messages(files)[0]
    files.scenario(
        inputs={"ids": "[1, 2]"}, assertions=[negated({"type": "contains_any", "values": ["{ids}"]})]
    )
    assert "as the one text" in messages(files)[0]


@pytest.mark.parametrize("check", [negated(YES), any_of(YES, {"type": "min_chars", "value": 2})])
def test_validate_warns_that_a_useless_answer_passes(files, check):
    files.scenario(assertions=[check])
    ran = files.tackroom("validate")
    assert "would pass with a useless answer: a refusal" in ran.out + ran.err


def test_the_schema_for_editors_knows_the_keys(files):
    validator = jsonschema.Draft202012Validator(files.tackroom("schema", "scenario").json)
    valid = [
        negated(YES) | {"name": "a"},
        {"type": "tool_called", "tool": "find", "name": "a"},
        {"type": "number", "value": 1.5, "tolerance": 0.1, "which": "any", "decimal_comma": True},
        {"type": "json_match", "value": {"a": [1]}, "allow_prose": True},
        {"type": "json_match", "value": "{answer}"},
        {"type": "contains_all", "values": ["a"], "whole_words": True},
    ]
    invalid = [YES | {"not": "no"}, {"type": "tool_called"}, {"type": "number", "value": 1, "which": "all"}]
    for check in valid + invalid:
        scenario = {"description": "Task", "assertions": [any_of(NO, check)]}
        assert validator.is_valid(scenario) is (check in valid), check


@pytest.mark.parametrize(
    "check",
    [
        nested(6),
        any_of(*[any_of(*[YES] * 50)] * 4),
        any_of(),
        any_of("equals"),
        any_of({"value": "{topic}"}),
        any_of({"type": "number", "value": "many"}),
        any_of({"type": "json_match", "value": None}),
        {"type": "any_of", "assertions": "yes"},
        YES | {"assertions": [NO]},
    ],
)
def test_a_submitted_pack_keeps_the_same_limits(check):
    def submit(fields):
        scenario = {"id": "ask", "file": "ask.yaml", "description": "Task", "assertions": [fields]}
        return TypeAdapter(ReceivedPack).validate_python(
            {"name": "a", "agent_id": "a", "scenarios": [scenario]}
        )

    assert submit(nested(5)).scenarios
    with pytest.raises(ValidationError):
        submit(check)
