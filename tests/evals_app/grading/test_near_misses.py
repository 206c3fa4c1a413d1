"""Warnings about a number that matched only inside a longer one."""

import pytest

from evals_app.grading.assertions import ASSERTIONS
from evals_app.grading.evidence import Evidence


def check(kind, values, answer):
    return ASSERTIONS[kind](values=values).check(Evidence(answer))


@pytest.mark.parametrize(
    ("value", "answer", "longer"),
    [
        ("18", "There are 180.", "180"),
        ("18", "In 2018, 180 came", "2018"),
        ("18", "1.18", "1.18"),
        ("18", "About .18", ".18"),
        ("18", "18.5", "18.5"),
        ("18", "18,000", "18,000"),
        ("18", "18.000", "18.000"),
        ("18", "180.00", "180.00"),
        ("18", "18\u202f000 €", "18\u202f000"),
        ("18", "ß 18\u200b0", "180"),
        ("18", "It is \u221218", "\u221218"),
        ("800", "1,800", "1,800"),
        ("1", "1,800", "1,800"),
        ("30 days", "130\u00a0days", "130"),
        ("$18", "$180", "180"),
        ("١٨", "١٨٠", "١٨٠"),
    ],
)
@pytest.mark.parametrize("kind", ["contains_all", "contains_any", "contains_none"])
def test_a_number_inside_a_longer_one_still_matches_with_a_warning(kind, value, answer, longer):
    result = check(kind, [value], answer)
    assert result.passed is (kind != "contains_none")
    advice = 'Set "whole_words: true", or use a "number" check.'
    assert result.warnings == (f'"{value}" matched only inside a longer number, "{longer}". {advice}',)


@pytest.mark.parametrize(
    "answer",
    [
        "18",
        "It is 18.",
        "$18",
        "$18.00",
        "18, 19",
        "18%",
        "18th",
        "10-18",
        "- 18",
        "No.18",
        "180 or 18",
        "18 180",
    ],
)
def test_a_number_that_stands_alone_gets_no_warning(answer):
    result = check("contains_all", ["18"], answer)
    assert result.passed and not result.warnings


def test_there_is_no_warning_where_another_value_decides():
    assert not check("contains_any", ["18", "eighteen"], "Eighteen of 180").warnings
    assert not check("contains_all", ["18", "apples"], "180 pears").warnings
    assert check("contains_all", ["18", "apples"], "180 apples").warnings
