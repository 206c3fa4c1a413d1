import random
from functools import reduce

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evals_app.statistics.delta_debug import smallest_cause
from evals_app.statistics.exact import holm, p_worse
from evals_app.statistics.gate import FRESH_TRIALS, Gate, Pair
from evals_app.statistics.intervals import PassCount, all_pass_chance, effective_size, pack_interval, wilson
from evals_app.statistics.policy import failures_allowed

A, B = ([PassCount(passes, 5) for passes in side] for side in ([5, 5, 4, 5, 3], [5, 2, 3, 1, 3]))
SCORES = st.integers(1, 12).flatmap(
    lambda trials: st.builds(PassCount, st.integers(0, trials), st.just(trials))
)


def test_the_vectors():
    for passes, trials, bounds in [(10, 10, (0.7225, 1)), (8, 10, (0.4902, 0.9433)), (3, 3, (0.4385, 1))]:
        assert wilson(passes / trials, trials)[1:] == pytest.approx(bounds, abs=5e-5)
    assert (effective_size(A), all_pass_chance(A, 3)) == pytest.approx((16.5, 0.70))
    assert pack_interval(A)[1:] == pytest.approx((0.6498, 0.9666), abs=5e-5)
    assert p_worse(zip(A, B, strict=True)) == pytest.approx(0.011724, abs=5e-7)
    assert [p_worse([pair]) for pair in zip(A, B, strict=True)] == pytest.approx(
        [1, 0.0833, 0.5, 0.0238, 0.7381], abs=5e-5
    )


@given(SCORES, SCORES)
@pytest.mark.lengthy
def test_one_case_agrees_with_scipy(a, b):
    table = [[side.passes, side.trials - side.passes] for side in (a, b)]
    assert p_worse([(a, b)]) == pytest.approx(stats.fisher_exact(table, "greater").pvalue, rel=1e-9)
    assert wilson(a.rate, a.trials)[1:] == pytest.approx(
        tuple(stats.binomtest(*a).proportion_ci(method="wilson")), abs=1e-4
    )


def convolved_by_scipy(pairs):
    chances = {
        (a, b): stats.hypergeom.pmf(range(b.trials + 1), a.trials + b.trials, a.passes + b.passes, b.trials)
        for a, b in set(pairs)
    }
    return reduce(numpy.convolve, map(chances.get, pairs))[: sum(b.passes for _, b in pairs) + 1].sum()


@given(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=12))
@pytest.mark.lengthy
def test_a_pack_agrees_with_scipy(pairs):
    assert p_worse(pairs) == pytest.approx(convolved_by_scipy(pairs), rel=1e-9)


def draw(chance, rate, trials):
    return PassCount(sum(chance.random() < rate for _ in range(trials)), trials)


@pytest.mark.lengthy
def test_ten_thousand_cases_agree_with_scipy():
    chance = random.Random(1)
    rates = [chance.betavariate(2, 0.5) for _ in range(10_000)]
    pairs = [(draw(chance, rate, 3), draw(chance, rate * 0.99, chance.choice([2, 3, 3]))) for rate in rates]
    assert p_worse(pairs) == pytest.approx(convolved_by_scipy(pairs), rel=1e-6)


def test_holm_stops_at_the_first_that_fails():
    assert holm({"a": 0.005, "b": 0.0125, "c": 0.025}, 0.025) == {"a", "b", "c"}
    assert holm({"a": 0.005, "b": 0.013, "c": 0.014}, 0.025) == {"a"}


def simulated(chance, before, after, repeat=3):
    gate = Gate(
        {
            n: Pair(draw(chance, a, repeat), draw(chance, b, repeat))
            for n, (a, b) in enumerate(zip(before, after, strict=True))
        }
    )
    fresh = [
        {n: draw(chance, side[n], FRESH_TRIALS) for n in gate.suspects + gate.improved}
        for side in (before, after)
    ]
    return gate.verdict(gate.decide(*fresh, is_baseline_old=False), has_gaps=False)


@pytest.mark.lengthy
def test_false_alarms_are_rare_and_one_broken_case_is_caught():
    chance, unchanged, broken = random.Random(7), [], []
    for _ in range(2000):
        rates = [chance.betavariate(2, 0.5) for _ in range(20)]
        unchanged.append(simulated(chance, rates, rates))
        broken.append(simulated(chance, [0.95, *rates[1:]], [0.05, *rates[1:]]))
    print("false alarms", unchanged.count("worse") / 2000, "caught", broken.count("worse") / 2000)
    assert unchanged.count("worse") <= 0.05 * 2000 and broken.count("worse") >= 0.93 * 2000
    assert "incomplete" not in unchanged


@pytest.mark.lengthy
def test_a_drop_of_the_size_that_could_be_missed_is_caught_about_four_times_in_five():
    chance = random.Random(3)
    rates = [chance.betavariate(2, 0.5) for _ in range(50)]
    missable = Gate(
        {n: Pair(draw(chance, rate, 3), draw(chance, rate, 3)) for n, rate in enumerate(rates)}
    ).missable_drop()
    lower = [rate * (1 - missable * len(rates) / sum(rates)) for rate in rates]
    assert 0.65 <= [simulated(chance, rates, lower) for _ in range(300)].count("worse") / 300 <= 0.95


@given(st.integers(1, 30), st.integers(1, 5), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_a_total_collapse_never_passes(
    cases, repeat, is_old, can_rerun_baseline, can_rerun_candidate, has_drifted
):
    gate = Gate(dict.fromkeys(range(cases), Pair(PassCount(repeat, repeat), PassCount(0, repeat))))
    baseline = dict.fromkeys(
        gate.suspects if can_rerun_baseline else (), PassCount(0 if has_drifted else 10, 10)
    )
    candidate = dict.fromkeys(gate.suspects if can_rerun_candidate else (), PassCount(0, 10))
    assert gate.verdict(gate.decide(baseline, candidate, is_baseline_old=is_old), has_gaps=False) in (
        "worse",
        "incomplete",
    )


@given(
    st.integers(1, 20).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1, max_size=3))
    )
)
@pytest.mark.lengthy
def test_the_smallest_cause_is_found(problem):
    count, cause = problem

    def which_fail(subsets):
        yield from ()
        return [subset for subset in subsets if cause <= set(subset)]

    with pytest.raises(StopIteration) as found:
        next(smallest_cause(tuple(range(count)), which_fail))
    assert set(found.value.value) == cause


def test_rounding_does_not_move_a_pass_rate():
    assert all(
        failures_allowed(n, passes / n) == n - passes for n in range(1, 101) for passes in range(1, n + 1)
    )
