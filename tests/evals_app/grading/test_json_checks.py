"""`json_match`, and JSON inside prose."""

import pytest

from evals_app.grading.scalars import Plain, typed
from tests.support.grading import check_one

OSLO = '{"city": "Oslo"}'
ROME = '{"city": "Rome"}'
IN_PROSE = [
    {"type": "json_match", "value": {"city": "Oslo"}, "allow_prose": True},
    {
        "type": "json_schema",
        "schema": {"type": "object", "required": ["city"], "properties": {"city": {"const": "Oslo"}}},
        "allow_prose": True,
    },
]


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ('{"to": {"ids": [1, "2"], "paid": true}, "more": 1}', "valid JSON"),
        ('{"to": {"ids": [1, 3], "paid": true}}', "3 at $.to.ids[1]"),
        ('{"to": {"ids": [1, 2, 3], "paid": true}}', "3 items at $.to.ids"),
        ('{"to": {"ids": [1, 2], "paid": 1}}', "1 at $.to.paid"),
        ('{"to": {"ids": [1, 2]}}', "no $.to.paid"),
        ("[]", "a list at $"),
        ("```json\n{}\n```", "a code fence"),
    ],
)
def test_json_match_says_where_the_answer_differs(answer, found):
    check = check_one({"type": "json_match", "value": {"to": {"ids": ["1", "2"], "paid": "true"}}}, answer)
    assert (check.passed, check.found) == (found == "valid JSON", found)


@pytest.mark.parametrize("fields", IN_PROSE, ids=lambda fields: fields["type"])
@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        (OSLO, True),
        (f"Here:\n```json\n{OSLO}\n```\nDone.", True),
        (f'As [1], [2, 3] and [[wiki]] say, "it" is {OSLO} for {{name}} in [0, 1).\n- [ ] Go', True),
        (f"{OSLO}\n[1] A book\n[2](https://example.com)", True),
        ('So {"note": "a } and a \\" ]", "city": "Oslo"}.', True),
        (f"{OSLO} Again: {OSLO}", True),
        (f"For example {OSLO}. My answer: {ROME}", False),
        (f"{ROME} or {OSLO}", False),
        (f"For example {OSLO}. My answer: {{'city': 'Rome'}}", False),
        (f'For example {OSLO}. My answer: {{"city": "Ro', False),
        (f'So {{"not": {OSLO}}}', False),
        (f'So {{"not": {OSLO}, ', False),
        (f"So [{OSLO}, ", False),
        ("Oslo [1]", False),
    ],
)
def test_every_value_in_prose_must_pass(fields, answer, passes):
    assert check_one(fields, answer).passed is passes


@pytest.mark.parametrize("fields", IN_PROSE, ids=lambda fields: fields["type"])
def test_under_not_no_value_in_prose_may_pass(fields):
    assert not check_one(fields | {"not": True}, f"{ROME} or {OSLO}").passed
    assert check_one(fields | {"not": True}, f"{ROME} or {ROME}").passed


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("See [1].", False),
        ("Fill in {}.", False),
        ("It is `[1]`.", True),
        ("So:\n[1, 2]\nDone", True),
        ("7", True),
    ],
)
def test_a_citation_is_not_json(answer, passes):
    assert check_one({"type": "json_parse", "allow_prose": True}, answer).passed is passes


def test_a_list_of_numbers_that_stands_apart_cannot_excuse_another():
    fields = {"type": "json_match", "value": ["2", "3"], "allow_prose": True}
    assert check_one(fields, "As in [1]:\n[2, 3]").spans == ((11, 17),)
    check = check_one(fields, "Like\n[2, 3]\nbut mine is [4, 5].")
    assert (check.passed, check.found) == (False, "4 at $[0], in JSON value 2 of 2")


@pytest.mark.parametrize("piece", ["[", "{", '{"a":', '["', "[1,", "[1] ", '{"\\'])
def test_a_huge_broken_answer_fails(piece):
    assert check_one(IN_PROSE[0], "So " + piece * 20_000).has_failed


def test_too_many_values_are_an_error_also_under_not():
    check = check_one(IN_PROSE[0] | {"not": True}, f"{ROME} " * 101)
    assert (check.passed, check.error_code) == (False, "too_many_json_values")


def test_digits_of_another_script_stay_text():
    assert typed(Plain("1\u0662")) == "1\u0662"
