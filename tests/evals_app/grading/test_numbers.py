"""How the `number` check reads an answer and its own value."""

import random
from decimal import Decimal
from fractions import Fraction

import pytest

from evals_app.grading.number_reading import NumberReader
from evals_app.packs.scenarios.assertions import assertion_errors
from tests.support.grading import check_one


def read(text, **options):
    return [number.value for number in NumberReader(text, **options)]


def amounts(written):
    """Amounts between spaces, with ? for a number that equals no value."""
    return [None if each == "?" else Fraction(each) for each in written.split()]


def check(value, answer, **settings):
    return check_one({"type": "number", "value": value, **settings}, answer)


READINGS = {
    "18": [
        *("18.", "**18**", "_18_", r"\boxed{18}", "#### 18", "18kg", "18th", "18%", "18.00", "018", "- 18"),
        *(
            "١٨",
            "१८",
            "\uff11\uff18",
            "答案是18个",
            "1\u200b8",
            "so\u201418",
            "No.18",
            "so...18",
            "Rs.18",
            "USD18",
        ),
        *("18 m^2", "18 m²", r"18 \text{cm}^2", r"18^\circ", "18 for A7", "18 by GPT-4.1", "an 18-year-old"),
        *(
            "18 on 2024-03-05",
            "18 on 5/3/2024",
            "18 on 05.03.2024",
            "18 at 2024-03-05T10:00:00Z",
            "18 (3f9a2)",
        ),
        *("18m", "18 km/h", "x_1 = 18", "x_{1} = 18"),
    ],
    "1234.5": ["$1,234.50", "1 234.5", "1\u202f234.5", "1\u2019234.5", "1{,}234.5", r"1\,234.5", "١٬٢٣٤٫٥"],
    "123456": ["1,23,456", "123_456", r"123,\!456"],
    "-5": [
        "-5",
        "\u22125",
        "-$5",
        "$-5",
        r"-\$5",
        "x=-5",
        "x = - 5",
        "-$ 5",
        "(-5)",
        "是-5",
        "negative 5",
        "**-5**",
        "-10/2",
    ],
    "3/4": [".75", "$.75", "3/4", "3 / 4", "¾", r"\frac{3}{4}", r"\dfrac{3}{4}", "75e-2", "7.5\u00d710⁻¹"],
    "-3/4": [r"-\frac{3}{4}", r"\frac{-3}{4}", "-.75"],
    "3/2": ["1 1/2", "1½", r"1\frac{1}{2}"],
    "1500": ["1.5e3", "15E+2", "1.5 x 10^3", r"1.5 \times 10^{3}", "1.5k", "15 hundred", "1.5 thousand"],
    "2000000": ["2 million", "$2M", "2,000,000"],
    "16 3 13": ["16-3=13", "16 - 3 = 13", "16\u22123=13", "$16-$3=$13"],
    "16 3 13 13": ["<<16-3=13>>13"],
    "3 16 -13 -13": ["<<3-16=-13>>-13"],
    "3 4 12": ["3x4=12", r"3\times4=12", "3*4=12"],
    "1 2 3": ["1,2,3", "1, 2, 3", "1 2 3", "[1,2,3]"],
    "2019 100": ["In 2019 100 came"],
    "?": [
        *(
            "17-18",
            "17 \u2013 18",
            "$17-$18",
            "17%-18%",
            "17~18",
            "12:30",
            "1.2.3",
            "3,5",
            "0,125",
            "1.234,5",
        ),
        *(
            "2^3",
            "10²",
            "√2",
            r"\sqrt{2}",
            "2π",
            "18K",
            "x/2",
            r"\frac{\pi}{2}",
            "1,000,2,000",
            "3万",
            "1/0",
            "3/18/24",
            "1e99999",
            "9" * 501,
        ),
    ],
    "": ["eighteen", "A7", "H2O", "COVID-19", "v1.2.3", "2024-03-18", "-", "."],
}


@pytest.mark.parametrize("expected", READINGS)
def test_numbers_are_read_as_people_mean_them(expected):
    assert [(text, read(text)) for text in READINGS[expected] if read(text) != amounts(expected)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.234,5 €", "1234.5"),
        ("1 234,5", "1234.5"),
        ("1,234", "1.234"),
        ("1.234", "1234"),
        ("3{,}5", "3.5"),
        ("3.5", "3.5"),
        ("1,2,3", "1 2 3"),
        ("1,234.5", "?"),
    ],
)
def test_decimal_commas(text, expected):
    assert read(text, decimal_comma=True) == amounts(expected)


@pytest.mark.parametrize(
    ("value", "answer", "settings", "passes"),
    [
        ("18", "It is 180.", {}, False),
        ("18", "18, not 19", {}, False),
        ("18", "18, not 19", {"which": "first"}, True),
        ("18", "17, 18, 19", {"which": "any"}, True),
        ("18", "17-18", {"which": "any"}, False),
        ("18", "17-18", {"not": True}, False),
        ("3.5", "3,5", {"not": True}, False),
        ("18", "19", {"not": True}, True),
        ("0", "None.", {}, False),
        ("0.3", "0.4", {"tolerance": "0.1"}, True),
        ("0.3", "0.40000000000000000001", {"tolerance": "0.1"}, False),
        ("-200", "-202", {"tolerance": "1%"}, True),
        ("-200", "-202.01", {"tolerance": "1 %"}, False),
        ("9007199254740993", "9007199254740992", {}, False),
        ("$1,000", "1e3", {}, True),
        ("#### 18 eggs", "18", {}, True),
        ("0.5", "50%", {}, False),
    ],
)
def test_verdicts(value, answer, settings, passes):
    assert check(value, answer, **settings).passed is passes


def test_the_number_is_quoted_and_marked():
    result = check("5", "e\u0301\u200b 3, so \u2212$1\u200b8.")
    assert (result.found, result.spans) == ('"\u2212$1\u200b8"', ((10, 15),))
    assert check("18", "so 18", **{"not": True}).spans == ((3, 5),)
    assert check("18", "17-18").found == '"17-18", which is not clearly one number'


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        *(
            ({"value": value}, "not a number")
            for value in ("n/a", "A7", "May 18", "> 18", "2024-03-18", "NaN")
        ),
        *(({"value": value}, "not clearly one") for value in ("17-18", "3,5", "1,2,3", "3 or 4", "1e9999")),
        ({"value": "1.234", "decimal_comma": True}, "thousands or decimals"),
        *(({"value": "1", "tolerance": bad}, "such as 1%") for bad in ("-1", "nan", "1,5", "1e999", "")),
        ({"value": "1", "which": "all"}, "last, first or any"),
    ],
)
def test_settings_that_are_refused(settings, said):
    (message,) = assertion_errors({"type": "number", **settings})
    assert said in message


@pytest.mark.lengthy
def test_any_amount_in_any_style_equals_itself_and_not_its_neighbour():
    chance = random.Random(1)
    for _ in range(400):
        step = Decimal(1).scaleb(-chance.randrange(5))
        amount = chance.randrange(1, 10 ** chance.randrange(1, 20)) * step * chance.choice((1, -1))
        decimal_comma = chance.random() < 0.5
        point, group = ",." if decimal_comma else ".,"
        marks = {ord("."): point, ord(","): chance.choice(("", group, " ", "\u202f", "'"))}
        sign = chance.choice("-\u2212") if amount < 0 else ""
        written = sign + chance.choice(("", "$", "€")) + f"{abs(amount):,f}".translate(marks)
        answer = chance.choice(("{}", "3+4=7, so {}.", "**{}** (A7)", "#### {}", "<<1*2=2>>{} m^2")).format(
            written
        )
        value = f"{amount:f}".replace(".", point)
        result = check(value, answer, decimal_comma=decimal_comma)
        assert result.passed and answer[slice(*result.spans[0])] == written, answer
        neighbour = f"{amount + step:f}".replace(".", point)
        assert not check(neighbour, answer, decimal_comma=decimal_comma).passed, answer


@pytest.mark.lengthy
def test_the_numbers_of_any_text_lie_in_order_inside_it():
    chance = random.Random(2)
    pieces = [
        *"0123456789.,-/ :^e$%x'_{}½²٣\u200b\u0301万",
        "000",
        r"\frac{",
        "{,}",
        r"\,",
        r"\ ",
        " million",
    ]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(14)))
        reader = NumberReader(text, decimal_comma=chance.random() < 0.5)
        edges = [edge for number in reader for edge in reader.written_span(number)]
        assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges), text


@pytest.mark.parametrize("piece", ["9", "1,", "1.", "1-", "1/", " 111", "1a", "-"])
def test_a_huge_answer_is_graded(piece):
    assert check("18", piece * 6000 + "\nSo 18").passed
