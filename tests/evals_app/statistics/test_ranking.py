"""Seeded simulations of how experiments rank their arms."""

import random

import pytest

from evals_app.statistics.exact import p_worse
from evals_app.statistics.intervals import PassCount, pack_interval
from evals_app.statistics.ranking import against_best, missable_gap


def simulate(chance, drops, cases, repeat):
    """Each arm's counts, and its true pass rate. An arm with a drop loses that share of its passes."""
    rates = [chance.betavariate(2, 0.5) for _ in range(cases)]
    arms = [
        [PassCount(sum(chance.random() < rate * (1 - drop) for _ in range(repeat)), repeat) for rate in rates]
        for drop in drops
    ]
    return arms, [sum(rates) / cases * (1 - drop) for drop in drops]


def best_of(arms):
    return max(arms, key=lambda arm: pack_interval(arm).rate)


def named_as_worse(arms):
    best = best_of(arms)
    return [arm is not best and against_best(best, arm, len(arms))[1] for arm in arms]


@pytest.mark.lengthy
def test_picking_the_best_of_eight_equal_arms_does_not_make_the_others_look_worse():
    chance = random.Random(1)
    experiments = [simulate(chance, [0] * 8, 40, 3)[0] for _ in range(300)]
    assert sum(any(named_as_worse(arms)) for arms in experiments) <= 15
    uncorrected = [
        any(p_worse(zip(best, arm, strict=True)) <= 0.05 for arm in arms)
        for arms, best in zip(experiments[:100], map(best_of, experiments), strict=False)
    ]
    assert sum(uncorrected) > 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm_count", "cases", "repeat"), [(2, 20, 3), (2, 200, 3), (4, 200, 1), (8, 200, 3)]
)
def test_at_most_one_in_twenty_experiments_of_equal_arms_names_one_as_worse(arm_count, cases, repeat):
    chance = random.Random(2)
    alarms = sum(
        any(named_as_worse(simulate(chance, [0] * arm_count, cases, repeat)[0])) for _ in range(2000)
    )
    assert alarms <= 100


def test_an_arm_that_is_well_behind_is_found():
    chance = random.Random(3)
    found = [named_as_worse(simulate(chance, [0, 0, 0, 0.25], 100, 3)[0])[-1] for _ in range(40)]
    assert sum(found) >= 38


def test_the_gap_that_could_be_missed_covers_the_true_one():
    chance, misses = random.Random(4), 0
    for _ in range(200):
        (chosen, *others), (own, *rates) = simulate(chance, [0.1, 0, 0], 30, 1)
        misses += missable_gap(chosen, others) < max(rates) - own
    assert misses <= 10


def test_arms_that_never_disagreed_may_still_differ_and_less_so_over_more_cases():
    few, many = ([PassCount(1, 1)] * cases for cases in (10, 1000))
    assert missable_gap(few, [few]) > 0.25 > 0.005 > missable_gap(many, [many]) > 0
