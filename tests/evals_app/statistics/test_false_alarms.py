"""How often the plain gate blocks an unchanged flaky pack, and a broken case, for each kind of side.

`pytest -m slow -s` on this file prints the figures of docs/gate-method.md.
"""

from collections import Counter
from typing import NamedTuple

import numpy
import pytest

from evals_app.statistics.gate import FRESH_TRIALS, Gate, Pair
from evals_app.statistics.intervals import PassCount

LIVE_REPEAT = 3


class Side(NamedTuple):
    is_stored: bool
    can_recheck: bool


LIVE, PIN = Side(False, True), Side(True, True)
# A report file, or a stored run of the user's own agent. The gate treats them alike.
FILE = Side(True, False)
KINDS = {
    "live": (LIVE, LIVE),
    "pin": (PIN, LIVE),
    "file": (FILE, LIVE),
    "two pins": (PIN, PIN),
    "file as candidate": (LIVE, FILE),
    "pin and file": (PIN, FILE),
    "two files": (FILE, FILE),
}


def draw(chance, rates, trials):
    return [PassCount(passes, trials) for passes in chance.binomial(trials, rates).tolist()]


def verdict(chance, kind, repeat, before, after, baseline_now=None):
    """The arrays are the cases' true pass rates. `baseline_now` differs from `before` if the provider drifted."""
    sides = KINDS[kind]
    first = [
        draw(chance, rates, repeat if side.is_stored or kind == "live" else LIVE_REPEAT)
        for side, rates in zip(sides, (before, after), strict=True)
    ]
    gate = Gate(dict(enumerate(map(Pair, *first))))
    moved = gate.suspects + gate.improved
    fresh = [
        dict(zip(moved, draw(chance, rates[moved], FRESH_TRIALS), strict=True)) if side.can_recheck else {}
        for side, rates in zip(sides, (before if baseline_now is None else baseline_now, after), strict=True)
    ]
    return gate.verdict(gate.decide(*fresh, is_baseline_old=sides[0].is_stored), has_gaps=False)


def share_blocked(kind, repeat, cases, comparisons, change=None):
    chance, verdicts = numpy.random.default_rng([repeat, cases]), Counter()
    for _ in range(comparisons):
        before = chance.beta(2, 0.5, cases)
        after = before.copy()
        if change:
            before[0], after[0] = change
        verdicts[verdict(chance, kind, repeat, before, after)] += 1
    return (verdicts["worse"] + verdicts["incomplete"]) / comparisons


@pytest.mark.lengthy
@pytest.mark.parametrize(("kind", "repeat"), [("file", 1), ("file", 5), ("pin", 3), ("two files", 3)])
def test_an_unchanged_flaky_pack_seldom_blocks(kind, repeat):
    assert share_blocked(kind, repeat, cases=200, comparisons=200) <= 0.08


@pytest.mark.parametrize("cases", [20, 200, 1000])
@pytest.mark.parametrize("kind", ["file", "pin", "file as candidate"])
def test_with_five_stored_repeats_a_broken_case_blocks(kind, cases):
    assert share_blocked(kind, 5, cases, comparisons=8, change=(1, 0)) == 1


def test_a_broken_case_blocks_among_a_thousand_that_are_all_flaky():
    before = numpy.full(1000, 0.5)
    before[0] = 1
    after = numpy.append(0, before[1:])
    assert verdict(numpy.random.default_rng(1), "file", 5, before, after) in ("worse", "incomplete")


@pytest.mark.parametrize("cases", [20, 200, 1000])
def test_drift_in_a_flaky_pack_clears_nobody(cases):
    chance = numpy.random.default_rng(cases)
    for _ in range(5):
        before = numpy.append(1, chance.beta(2, 0.5, cases - 1))
        now = numpy.append(0, before[1:])
        assert verdict(chance, "pin", 5, before, now, baseline_now=now) in ("worse", "incomplete")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("broken", [1, 3])
def test_in_a_steady_pack_one_stored_repeat_is_enough(kind, broken):
    before, after = numpy.ones(200), numpy.ones(200)
    after[:broken] = 0
    assert verdict(numpy.random.default_rng(1), kind, 1, before, after) in ("worse", "incomplete")


@pytest.mark.slow
@pytest.mark.parametrize("repeat", [1, 3, 5])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("cases", "comparisons"), [(20, 2000), (200, 1000), (1000, 500)])
def test_the_documented_figures(kind, repeat, cases, comparisons):
    false_alarms = share_blocked(kind, repeat, cases, comparisons)
    broken, nearly = (share_blocked(kind, repeat, cases, 100, change) for change in ((1, 0), (0.95, 0.05)))
    print(f"\n{kind}, {cases} x {repeat}: unchanged {false_alarms:.1%}, broken {broken:.0%}, {nearly:.0%}")
    assert false_alarms <= 0.08
    if repeat == 5 and (kind != "two files" or cases == 20):
        assert broken == 1
