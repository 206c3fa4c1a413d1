"""The paired interval against SciPy, and how often limits and headlines are set off by noise."""

import numpy
import pytest
from scipy import stats

from evals_app.statistics.limits import SCALES, is_clear, limit_state
from evals_app.statistics.paired import mean_change, ratio_of_geometric_means, ratio_of_means
from evals_app.statistics.student import t_95, upper_tail

METHODS = {"score": mean_change, "cost": ratio_of_means, "latency": ratio_of_geometric_means}


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 30, 999, 2000])
def test_students_t_agrees_with_scipy(degrees):
    assert t_95(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), abs=1e-7)
    for t in (-2, 0, 0.5, 2, 5, 1e9):
        assert upper_tail(t, degrees) == pytest.approx(stats.t.sf(t, degrees), abs=1e-12)


@pytest.mark.parametrize("cases", [2, 3, 10, 500])
def test_differences_and_times_agree_with_scipy(cases):
    before, after = numpy.random.default_rng(cases).lognormal(size=(2, cases))
    # Repeating a value adds no case, so it must not narrow the interval.
    samples = [([a] * 3, [b] * 5) for a, b in zip(before, after, strict=True)]
    plain, logarithms = stats.ttest_rel(after, before), stats.ttest_rel(numpy.log(after), numpy.log(before))
    assert mean_change(samples).interval == pytest.approx(tuple(plain.confidence_interval()))
    assert mean_change(samples).p_value == pytest.approx(plain.pvalue / 2)
    times = ratio_of_geometric_means(samples)
    assert times.interval == pytest.approx(numpy.expm1(logarithms.confidence_interval()))
    assert (times.baseline, times.candidate) == pytest.approx((stats.gmean(before), stats.gmean(after)))


def test_the_interval_of_a_cost_agrees_with_scipys_bootstrap():
    chance = numpy.random.default_rng(1)
    before = chance.lognormal(size=400)
    after = before * chance.lognormal(0.2, 0.3, 400)
    resampled = stats.bootstrap(
        (before, after),
        lambda a, b, axis: b.sum(axis) / a.sum(axis) - 1,
        paired=True,
        n_resamples=2000,
        rng=chance,
    )
    change = ratio_of_means([([a], [b]) for a, b in zip(before, after, strict=True)])
    assert change.interval == pytest.approx(tuple(resampled.confidence_interval), abs=0.015)


@pytest.mark.parametrize(
    ("samples", "state"),
    [
        ([([1] * 50, [0] * 50)], "unchecked"),
        ([([1], [0])] * 5, "unchecked"),
        ([([1], [0])] * 6, "exceeded"),
        ([([0.95] * 3, [0.72] * 3)] * 2, "exceeded"),
        ([([1, 1, 1], [1, 0, 1])] * 2, "undecided"),
        ([([0.8] * 3, [0.7] * 3)] * 9, "within"),
        ([([0.2] * 3, [0.9] * 3)] * 9, "within"),
    ],
)
def test_cases_that_all_agree_are_only_as_sure_as_their_trials(samples, state):
    assert limit_state(mean_change(samples), SCALES["score"], 0.1, 1) == state


@pytest.mark.parametrize(
    ("before", "after", "size", "state"),
    [(0, 0, 0, "within"), (0, 1, None, "exceeded"), (1, 0, -1, "within")],
)
def test_free_models(before, after, size, state):
    change = ratio_of_means([([before * n] * 3, [after * n] * 3) for n in (1, 2, 50)])
    assert (change.size, limit_state(change, SCALES["cost"], 0.2, 1)) == (size, state)


def test_a_few_milliseconds_are_no_change_and_one_slow_call_is_none_either():
    jitter = ratio_of_geometric_means([([2] * 3, [6] * 3)] * 20)
    assert (
        not is_clear(jitter, SCALES["latency"], 1)
        and limit_state(jitter, SCALES["latency"], 0.5, 1) == "within"
    )
    stalled = ratio_of_geometric_means([([900] * 3, [900] * 3)] * 19 + [([900] * 3, [900, 900, 120_000])])
    assert stalled.size < 0.1 and not is_clear(stalled, SCALES["latency"], 1)


def simulated(chance, name, cases, repeats, is_changed):
    """A judge's score, a named check, or a skewed cost or time. Changed, they are about 0.2 lower or 50% higher."""
    if name in ("judge", "check"):
        levels = chance.beta(2, 0.5, (cases, 1))
        sides = zip((levels, levels * (0.75 if is_changed else 1)), repeats, strict=True)
        steps = 10 if name == "judge" else 1
        drawn = [chance.binomial(steps, level, (cases, repeat)) / steps for level, repeat in sides]
    else:
        levels = chance.lognormal(7, 1, (cases, 1))
        sides = zip((levels, levels * (1.5 if is_changed else 1)), repeats, strict=True)
        drawn = [level * chance.lognormal(0, 0.5, (cases, repeat)) for level, repeat in sides]
    kind = name if name in SCALES else "score"
    return METHODS[kind](list(zip(*(side.tolist() for side in drawn), strict=True))), SCALES[kind]


def shares(cases, repeats, comparisons, limits, is_changed=False):
    """How often any limit is exceeded, any change is clear, and each measure's limit is exceeded."""
    chance, exceeded, clear = numpy.random.default_rng([cases, *repeats]), [], []
    for _ in range(comparisons):
        found = [
            simulated(chance, name, cases, repeats, is_changed)
            for name in ("judge", "check", "cost", "latency")
        ]
        states = [limit_state(*each, limit, 4) for each, limit in zip(found, limits, strict=True)]
        exceeded.append([state == "exceeded" for state in states])
        clear.append(any(is_clear(*each, 4) for each in found))
    return numpy.any(exceeded, axis=1).mean(), numpy.mean(clear), numpy.mean(exceeded, axis=0)


@pytest.mark.lengthy
@pytest.mark.parametrize(("cases", "repeats"), [(2, (3, 3)), (10, (5, 3))])
def test_noise_seldom_breaks_even_a_limit_of_zero(cases, repeats):
    exceeded, clear, _ = shares(cases, repeats, 500, limits=[0] * 4)
    assert exceeded <= 0.04 and clear <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [(3, 3), (5, 3), (1, 3)])
@pytest.mark.parametrize("cases", [2, 5, 20, 200])
def test_the_documented_figures(cases, repeats):
    exceeded, clear, _ = shares(cases, repeats, 2000, limits=[0] * 4)
    *_, caught = shares(cases, repeats, 300, limits=[0.1, 0.1, 0.2, 0.2], is_changed=True)
    print(f"\n{cases} x {repeats}: worse {exceeded:.1%}, headline {clear:.1%}, caught {caught.round(2)}")
    assert exceeded <= 0.05 and clear <= 0.07
