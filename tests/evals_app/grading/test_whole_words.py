import pytest

from tests.support.grading import check_one


def check(kind, value, answer):
    return check_one({"type": kind, "values": [value], "whole_words": True}, answer)


@pytest.mark.parametrize(
    ("value", "holding", "lacking"),
    [
        (
            "can",
            ["Can.", "_can_", "can-do", "can's", "scan a can"],
            ["scan", "cans", "can\u2019t", "can\u00adal"],
        ),
        (
            "18",
            ["18.", "$18", "18.00", "10-18", "是18个"],
            ["180", "18.5", "18,000", "-18", "18th", "18\u202f000"],
        ),
        ("C++", ["C++17", "(c++)"], ["ObjC++"]),
        (".com", ["example.com"], [".company"]),
        ("$18", ["US$18"], ["$18.50"]),
        ("cafe", ["CAFE"], ["cafe\u0301", "cafeé"]),
        ("Fus", ["fus"], ["Fuß"]),
        ("кот", ["Кот!"], ["который"]),
        ("कम", ["कम है"], ["कमी", "कमल"]),
        ("東京", ["東京都に"], []),
        ("서울", ["서울은"], []),
        ("แมว", ["ฉันรักแมวมาก"], []),
        ("API", ["このAPIは"], ["このAPIsは"]),
    ],
)
def test_a_value_counts_only_as_a_whole_word(value, holding, lacking):
    for answer in holding + lacking:
        for kind in ("contains_all", "contains_any", "contains_none"):
            result = check(kind, value, answer)
            assert result.passed is ((answer in holding) != (kind == "contains_none")), (kind, answer)
            assert not result.warnings


def test_what_may_be_a_list_or_a_decimal_passes_neither_way():
    assert not check("contains_all", "2", "1,2,3").passed
    assert not check("contains_none", "2", "1,2,3").passed


def test_the_span_marks_the_whole_word():
    assert check("contains_none", "can", "scan a can").spans == ((7, 10),)


def test_typography_is_blamed_only_where_the_word_is_whole():
    assert check("contains_all", "O\u2019Brien", "O'Brien").warnings
    assert not check("contains_all", "O\u2019Brien", "O'Briens").warnings
