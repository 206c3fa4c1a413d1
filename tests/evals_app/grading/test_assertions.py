import json
from pathlib import Path

import pytest
import yaml

from evals_app.grading.assertions import build_assertions, check_all
from evals_app.grading.checks import Evidence
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios import read_assertions
from evals_app.packs.yaml_reader import parse_yaml

# The verdicts of agentic-orchestration, whose packs we read.
CASES = json.loads(Path(__file__).with_name("assertion_cases.json").read_text())
# Where it was lenient, these get the meaning that was evidently intended.
INTENDED = {
    "empty bullets count": False,
    "a spaced rule counts as a bullet": False,
    "lines in a code fence count": False,
    "max is ignored": False,
    "case_sensitive is ignored": False,
    "unquoted YAML no becomes the word false": True,
    "NaN is accepted": False,
    "Infinity is accepted": False,
}
INCOMPLETE = ("missing value means 0", "hyphen is not an alias", "missing type fails")


def grade(assertion, text):
    problems = Problems()
    document = parse_yaml(yaml.safe_dump([assertion]), Path("scenario.yaml"), problems)
    stored = read_assertions(document, (), document.data)
    checks = check_all(build_assertions(stored), Evidence(text.strip(), 0.05))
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
