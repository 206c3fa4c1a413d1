import random

import pytest
from pytest import approx

from evals_app.statistics.agreement import (
    Group,
    Verdicts,
    corrected_pass_rate,
    labels_needed,
    measure_agreement,
)
from tests.support.simulated_labels import WORLDS, coverage_and_width


def group(judge_passed, size, good, bad, ruled_out=0):
    return Group(
        size, ruled_out, [Verdicts(judge_passed, True)] * good + [Verdicts(judge_passed, False)] * bad
    )


def test_each_label_is_weighted_by_its_group():
    groups = [group(True, 800, 36, 4), group(False, 200, 5, 15)]
    assert corrected_pass_rate(groups, 1000) == approx((0.77, 0.6620, 0.8352), abs=5e-5)
    by_chance = 0.8 * 0.77 + 0.2 * 0.23
    assert measure_agreement(groups) == approx(
        (0.87, (0.87 - by_chance) / (1 - by_chance), 80 / 230, 50 / 770)
    )


def test_a_group_that_is_wholly_labelled_adds_no_width():
    assert corrected_pass_rate([group(True, 7, 5, 2), group(False, 3, 1, 2)], 10) == approx((0.6, 0.6, 0.6))


def test_trials_that_failed_a_check_stay_fails():
    passes = group(True, 100, 15, 0, ruled_out=40)
    passes.sample += [Verdicts(True, True, can_pass=False)] * 10
    rate, low, high = corrected_pass_rate([passes], 100)
    assert rate == high == 0.6 and 0.45 < low < 0.5
    assert measure_agreement([passes]).agreement == 1


def test_trials_that_no_label_speaks_for_may_all_be_good_or_bad():
    passes = Group(100, 90, [Verdicts(True, True, can_pass=False)] * 20)
    assert corrected_pass_rate([passes], 100)[1:] == (0, 0.1)


def test_figures_that_are_undefined_are_none():
    assert measure_agreement([group(True, 50, 20, 0), Group()]) == (1, None, None, 0)
    assert measure_agreement([Group(), group(False, 50, 0, 20)]) == (1, None, 0, None)
    assert measure_agreement([group(True, 50, 15, 5), Group()]) == (0.75, 0, 1, 0)
    assert measure_agreement([Group(10)]) is None


@pytest.mark.parametrize(
    ("passes", "fails", "needed"),
    [
        ((800, 0), (200, 0), 20),
        ((800, 20), (200, 10), 0),
        ((800, 30), (200, 1), 4),
        ((800, 18), (2, 2), 0),
        ((800, 20), (0, 0), 0),
        ((3, 2), (1, 1), 1),
        ((3, 3), (1, 1), 0),
    ],
)
def test_how_many_more_labels_are_needed(passes, fails, needed):
    assert labels_needed([group(True, *passes, 0), group(False, *fails, 0)]) == needed


def test_any_sample_gives_figures_within_their_bounds():
    rng = random.Random(3)
    for _ in range(500):
        groups = []
        for judge_passed in (True, False):
            size = rng.randint(1, 12)
            trials = [Verdicts(judge_passed, rng.random() < 0.6, rng.random() < 0.7) for _ in range(size)]
            groups.append(
                Group(size, sum(not each.can_pass for each in trials), trials[: rng.randint(1, size)])
            )
        total = sum(each.size for each in groups)
        rate, low, high = corrected_pass_rate(groups, total)
        assert 0 <= low <= rate <= high <= 1 - sum(each.ruled_out for each in groups) / total + 1e-9
        agreement, kappa, *error_rates = measure_agreement(groups)
        assert all(0 <= each <= 1 for each in (agreement, *error_rates) if each is not None)
        assert -1 - 1e-9 <= kappa <= 1 + 1e-9


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("world", "labels"), [*((world, 60) for world in WORLDS[:3]), *((w, 30) for w in WORLDS)]
)
def test_the_interval_covers_the_true_rate(world, labels):
    coverage, width = coverage_and_width(world, labels, runs=200)
    assert coverage >= 0.93 and width < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("labels", [20, 30, 60])
@pytest.mark.parametrize("world", WORLDS)
def test_the_interval_covers_the_true_rate_in_3000_runs(world, labels):
    assert coverage_and_width(world, labels, runs=3000)[0] >= 0.93
