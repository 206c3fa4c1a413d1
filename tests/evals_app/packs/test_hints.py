import re

import pytest

from evals_app.packs.loader import load_pack
from evals_app.studies.requests import parse_side
from harnesses_app.lib.errors import UserError, suggest


def only_message(files, **fields):
    files.scenario(**fields)
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.all
    return problem.message


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("not-equals", 'Use "equals" with "not: true"'),
        ("notEquals", 'Use "equals" with "not: true"'),
        ("not-regex", 'Use "forbids_regex"'),
        ("icontains", 'Use "contains_all"'),
        ("contains", 'Use "contains_all"'),
        ("icontains-any", 'Use "contains_any"'),
        ("contains_one", 'Use "contains_any"'),
        ("not-contains", 'Use "contains_none"'),
        ("not_icontains", 'Use "contains_none"'),
        ("not-contains-all", 'Use "contains_all" with "not: true"'),
        ("contains-json", "allow_prose: true"),
        ("is-json", 'Use "json_parse"'),
        ("latency", "in seconds and not milliseconds"),
        ("llm-rubric", '"optional_eval"'),
        ("not-is-json", 'give it "not: true"'),
        ("contains-sql", "Choose from"),
        ("min_tool_calls", "Choose from"),
        ("file_not_contains", "Choose from"),
    ],
)
def test_an_unknown_assertion_type_gets_a_true_hint(files, kind, said):
    message = only_message(files, assertions=[{"type": kind}])
    assert said in message and "Did you mean" not in message


@pytest.mark.parametrize(
    ("kind", "forbidden", "allowed"),
    [
        ("not-starts-with", "text a", "a\ntext"),
    ],
)
def test_the_pattern_in_a_hint_does_what_was_asked(files, kind, forbidden, allowed):
    pattern = only_message(files, assertions=[{"type": kind}]).split("'")[1]
    assert re.search(pattern, forbidden, re.MULTILINE) and not re.search(pattern, allowed, re.MULTILINE)


@pytest.mark.parametrize(
    "fields",
    [
        {"max_pass_rate": 0.5},
        {"disallow_truncated": True},
        {"inputs": {"timeout_ms": 500}},
        {"inputs": {"description_prepend": "First."}},
        {"optional_eval": {"rubric": "Kind.", "min_score": 0.5, "max_score": 0.9}},
        {"assertions": [{"type": "equals", "value": "a", "case_insensitive": True}]},
        {"description": "{min_price} {max_price}", "inputs": {"max_price": 5}},
    ],
    ids=str,
)
def test_a_key_is_reported_without_offering_its_opposite(files, fields):
    assert "Did you mean" not in only_message(files, **fields)


def test_a_hint_at_the_expected_output_says_that_the_agent_sees_it(files):
    assert "The agent is shown that" in only_message(files, inputs={"expectedOutput": "4"})


@pytest.mark.parametrize(
    ("word", "known"), [("unsafe", "safe"), ("refund", "no_refund"), ("read_files", "write_files")]
)
def test_no_name_is_offered_for_its_opposite(word, known):
    assert suggest(word, [known]) == f"Choose from: {known}."


@pytest.mark.parametrize(
    ("side", "said"),
    [
        ("backstory=x", "edit the agent"),
        ("judge=openai/x", "A side takes model"),
        ("params.seed=1", 'Did you mean "param.seed"?'),
    ],
)
def test_only_a_parameter_is_offered_as_a_parameter(side, said):
    with pytest.raises(UserError, match=re.escape(said)):
        parse_side(side, "candidate")
