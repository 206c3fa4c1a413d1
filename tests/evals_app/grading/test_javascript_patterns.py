"""Patterns with `syntax: javascript` match what node matches."""

import json
import random
import shutil
import subprocess

import pytest

from evals_app.grading.matching.javascript_patterns import javascript_matches
from tests.support.grading import check_one

PARTS = r"""
    a B é 😀 1 - , . ^ $ | * + ? *? {2} {,2} {1,} { ] \d \D \w \W \s \S \b \B \n \. \A \Z \p \u00e9 \x61 \/ [a-c] [^a]
    [\s,] [^\S] [\d-a] [a-] [\W1] [\b] [^] [] [[] (a) (?:a|B) (?=a) (?<!a) (?<n>1) (B)?\1 (?i) (?>a)
""".split()  # noqa: SIM905
LETTERS = "aaaBBb1é😀-,.{}] \n\r\u00a0\u0664\x85AZp/"
NODE = """
const pairs = JSON.parse(require("fs").readFileSync(0, "utf8"));
const test = ([pattern, text]) => { try { return new RegExp(pattern).test(text) } catch { return null } };
console.log(JSON.stringify(pairs.map(test)));
"""


def matches(pattern, text):
    try:
        return next(javascript_matches(pattern, text, 2), None) is not None
    except ValueError:
        return None


@pytest.mark.lengthy
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_random_patterns_match_as_in_node():
    chance = random.Random(0)
    patterns = ["".join(chance.choices(PARTS, k=chance.randint(1, 3))) for _ in range(700)]
    pairs = [(each, "".join(chance.choices(LETTERS, k=chance.randint(0, 5)))) for each in patterns * 8]
    ended = subprocess.run(
        ["node", "-e", NODE], input=json.dumps(pairs), capture_output=True, text=True, check=True
    )
    verdicts = zip(pairs, json.loads(ended.stdout), strict=True)
    # A pattern that JavaScript refuses never reaches a run by way of promptfoo.
    assert [pair for pair, verdict in verdicts if verdict is not None and matches(*pair) != verdict] == []


def test_a_match_is_marked_in_the_answers_own_characters():
    check = check_one({"type": "forbids_regex", "pattern": "b+", "syntax": "javascript"}, "😀 bb")
    assert list(check.spans) == [(2, 4)]
