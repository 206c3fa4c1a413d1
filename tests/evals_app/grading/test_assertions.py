import json
from pathlib import Path

import pytest
import yaml

from evals_app.grading.arguments import is_subset
from evals_app.grading.assertions import build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.assertions import read_assertions
from evals_app.packs.yaml_text.reader import parse_yaml
from tests.support.grading import check_all

# The verdicts of agentic-orchestration, whose packs we read.
CASES = json.loads(Path(__file__).with_name("assertion_cases.json").read_text())
# Where it was lenient or too literal, these get the meaning that was evidently intended.
INTENDED = {
    "empty bullets count": False,
    "a spaced rule counts as a bullet": False,
    "lines in a code fence count": False,
    "max is ignored": False,
    "case_sensitive is ignored": False,
    "unquoted YAML no becomes the word false": True,
    "NaN is accepted": False,
    "Infinity is accepted": False,
    "lower-casing, not full case folding": True,
    "curly and straight apostrophes differ": True,
}
INCOMPLETE = ("missing value means 0", "hyphen is not an alias", "missing type fails")


def grade(assertion, text, patience_s=10):
    problems = Problems()
    document = parse_yaml(yaml.safe_dump([assertion]), Path("scenario.yaml"), problems)
    stored = read_assertions(document, (), document.data)
    checks = check_all(build_assertions(stored), Evidence(text.strip(), patience_s))
    return problems, checks[0] if checks else None


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["note"])
def test_the_published_cases(case):
    problems, check = grade(case["assertion"], case["text"])
    if case["note"] in INTENDED:
        assert check["pass"] is INTENDED[case["note"]]
    elif case.get("upstream_lenient") or case.get("upstream_raises") or case["note"] in INCOMPLETE:
        assert problems.errors
    else:
        assert not problems.errors
        assert (check["name"], check["pass"]) == (case["name"], case["pass"])
        # The JSON parser's wording depends on the version of Python.
        assert check["detail"] == case["detail"] or (case["name"] == "json_parse" and not case["pass"])


def test_a_forbidden_match_is_quoted_and_located():
    _, check = grade({"type": "forbids_regex", "pattern": r"NCT\d+"}, "See nct12 now")
    assert (check["found"], check["spans"]) == ('"nct12"', ((4, 9),))


@pytest.mark.parametrize(
    "pattern", ["(?:a{1000}){1000}", "((a{100}|b){100}){100}", "a" * 6000, "(" * 2000 + ")" * 2000]
)
def test_patterns_that_are_costly_to_compile_are_refused(pattern):
    assert grade({"type": "regex", "pattern": pattern}, "")[0].errors


@pytest.mark.parametrize("pattern", ["a*", "yes|", "/yes/i", "yes\n", r"v1\\.2"])
def test_doubtful_patterns_get_a_warning(pattern):
    problems, _ = grade({"type": "regex", "pattern": pattern}, "")
    assert problems.all and not problems.errors


def test_json_that_strains_the_parser():
    assert grade({"type": "json_parse"}, "9" * 5000)[1]["pass"]
    assert not grade({"type": "json_parse"}, "[" * 100_000)[1]["pass"]


PERSON = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}, "required": ["age"]}
TAGGED = {"patternProperties": {"^x": {"type": "string"}}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("assertion", "passing", "failing", "found"),
    [
        ({"type": "equals", "value": "No"}, " No\n", "no", '"no"'),
        ({"type": "equals", "value": "No", "case_sensitive": False}, "NO", "No.", '"No."'),
        ({"type": "contains_all", "values": ["a", "B"]}, "b A", "a", 'no "B"'),
        ({"type": "contains_none", "values": ["cafe\u0301"]}, "tea", "Caf\u00e9", "caf"),
        ({"type": "contains_none", "values": ["a", "b"]}, "c", "cA", '"a"'),
        ({"type": "json_parse", "allow_fence": True}, "```json\n[1]\n```", "Here: ```[1]```", "Expecting"),
        ({"type": "json_parse", "allow_fence": True}, "[1]", "```\n1\n```\n```\n2\n```", "Extra data"),
        ({"type": "json_schema", "schema": PERSON}, '{"age": 3}', '{"age": -1}', "$.age: -1 is less than"),
        ({"type": "json_schema", "schema": PERSON}, '{"age": 3}', '```\n{"age": 3}\n```', "a code fence"),
        (
            {"type": "json_schema", "schema": PERSON, "allow_fence": True},
            '```{"age": 3}```',
            "{}",
            "'age' is a required",
        ),
        (
            {"type": "json_schema", "schema": TAGGED},
            '{"x1": "a"}',
            '{"x1": "a", "y": 1}',
            "'y' was unexpected",
        ),
        ({"type": "json_schema", "schema": TAGGED}, "{}", '{"x1": 1}', "not of type 'string'"),
        (
            {"type": "json_schema", "schema": {"format": "date"}},
            '"2026-01-31"',
            '"2026-02-31"',
            "not a 'date'",
        ),
        (
            {
                "type": "json_schema",
                "schema": {"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"pattern": "^a"}}},
            },
            '["ab"]',
            '["b"]',
            "does not match",
        ),
    ],
)
def test_each_text_assertion_can_pass_and_fail(assertion, passing, failing, found):
    problems, check = grade(assertion, passing)
    assert check["pass"] and not problems.all
    _, check = grade(assertion, failing)
    assert not check["pass"] and found in check["found"]


@pytest.mark.parametrize(
    ("schema", "answer", "code"),
    [
        ({"$ref": "#"}, "1", "schema_too_deep"),
        (
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "items": {"$ref": "#"},
                "pattern": "^(a|aa)+$",
            },
            json.dumps(["a" * 90 + "!"]),
            "regex_timeout",
        ),
        ({"patternProperties": {"^(a|aa)+$": {}}}, json.dumps({"a" * 90 + "!": 1}), "regex_timeout"),
    ],
)
def test_a_schema_that_would_never_finish_is_undecided(schema, answer, code):
    _, check = grade(
        {"type": "json_schema", "schema": schema}, answer, 0.05 if code == "regex_timeout" else 10
    )
    assert not check["pass"] and check["error_code"] == code


@pytest.mark.parametrize(
    ("written", "given", "fits"),
    [
        ({"a": "1"}, {"a": 1, "b": 2}, True),
        ({"a": "1.10"}, {"a": "1.1"}, False),
        ({"a": "1"}, {"a": True}, False),
        ({"a": "true"}, {"a": True}, True),
        ({"a": None}, {}, False),
        ({"a": {"b": "x"}}, {"a": {"b": "x", "c": 1}}, True),
        ({"a": ["x"]}, {"a": ["x", "y"]}, False),
    ],
)
def test_arguments_are_matched_as_a_subset(written, given, fits):
    assert is_subset(written, given) is fits
