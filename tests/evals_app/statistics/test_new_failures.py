from itertools import combinations

import pytest

from evals_app.statistics.intervals import PassCount
from evals_app.statistics.new_failures import find_drop
from tests.support.simulated_overview import broken, newly_failing, overviews

STEADY = broken(20, 0)


def trials(letters):
    return [PassCount(int(letter == "p"), 1) for letter in letters]


@pytest.mark.lengthy
def test_noise_is_seldom_called_new_and_a_break_comes_first():
    assert sum(map(bool, overviews(200, 30, 0.7, 15))) <= 20
    with_break = overviews(200, 30, 0.7, 15, first=broken(12, 3))
    assert all(0 in each for each in with_break)
    assert sum(each[0] == 0 for each in with_break) >= 190


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [(30, 0.5, 20), (30, 0.95, 20), (1, 0.9, 20), (300, 0.7, 20), (30, 0.7, 5, 3), (30, 0.7, 5, 20)],
)
def test_false_alarms_stay_under_one_in_ten(setting):
    assert sum(map(bool, overviews(500, *setting))) <= 50


def test_a_p_value_is_reached_no_more_often_than_it_says():
    orders = [
        "".join("f" if place in failed else "p" for place in range(12))
        for failed in combinations(range(12), 4)
    ]
    p_values = [drop.p_value for order in orders if (drop := find_drop(trials(order)))]
    assert min(p_values) == pytest.approx(1 / len(orders))
    for level in p_values:
        assert sum(each <= level for each in p_values) / len(orders) <= level + 1e-9


@pytest.mark.parametrize(
    ("histories", "expected"),
    [
        pytest.param([broken(17, 3), *[STEADY] * 1000], [0], id="steady cases hide nothing"),
        pytest.param([broken(19, 1), STEADY], [0], id="one failure in a pack with no noise"),
        pytest.param([broken(19, 1), *[trials("ppf" * 6 + "p")] * 5], [], id="one failure in a noisy pack"),
        pytest.param([broken(19, 1)] * 1000, list(range(1000)), id="everything breaks at once"),
        pytest.param([broken(2, 1)], [], id="little history"),
        pytest.param([[PassCount(10, 20)]], [], id="a first run"),
        pytest.param([broken(1, 1, repeat=3)], [0], id="two runs with repeats"),
        pytest.param([broken(1, 1, repeat=1000)], [0], id="very many repeats"),
        pytest.param([[PassCount(0, 1000), PassCount(999, 1000)]], [], id="it got better"),
        pytest.param([broken(9, 11)], [], id="no longer new"),
        pytest.param([trials("p" * 14 + "fffffp")], [], id="mended"),
        pytest.param([broken(18, 2), broken(15, 5)], [1, 0], id="strongest first"),
    ],
)
def test_which_cases_are_newly_failing(histories, expected):
    assert newly_failing(histories) == expected
