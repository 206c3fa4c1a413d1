from collections import Counter
from math import exp
from random import Random

import pytest

from evals_app.statistics.pair_queue import Ending, PairQueue
from evals_app.statistics.tolerance import Pause, ToleranceTest
from evals_app.statistics.tolerance_forecast import trials_if_alike, trials_to_go
from tests.support.simulated_gate import lowered, pass_rates, simulate

LOST, TIED, WON = (True, False), (True, True), (False, True)


def fed(test, pairs):
    for pair in pairs:
        assert test.verdict is None and not test.is_within
        test.count_pair(test.pairs_in_round, *pair)
    return test


def with_suspects(count, first=LOST):
    test = fed(ToleranceTest(0.1, 400), [first] * count + [TIED] * (400 - count))
    assert list(test.rechecks) == list(range(count))
    return test


def pairs_to_settle(test, pairs):
    for number, pair in enumerate(pairs, 1):
        test.count_recheck(0, *pair)
        if not test.needs_recheck(0):
            return number, test.verdict
    return None


def test_the_evidence_of_a_known_sequence():
    test = fed(ToleranceTest(0.1, 100), [LOST, TIED, LOST, WON, LOST, LOST])
    assert exp(test.log_evidence_worse) == pytest.approx(1.804339, abs=1e-6)
    assert exp(test.log_evidence_within) == pytest.approx(0.388028, abs=1e-6)


def test_eight_lost_pairs_are_worse_in_the_middle_of_a_round():
    assert fed(ToleranceTest(0.1, 100), [LOST] * 8).verdict == "worse"


@pytest.mark.parametrize(
    ("tolerance", "cases", "pairs"), [(0.1, 1, 52), (0.05, 1, 101), (0.1, 20, 60), (0.1, 500, 500)]
)
def test_ties_show_no_worse_only_at_the_end_of_a_round(tolerance, cases, pairs):
    assert fed(ToleranceTest(tolerance, cases), [TIED] * pairs).verdict == "no_worse"
    assert trials_if_alike(cases, 0, tolerance) == 2 * pairs
    assert trials_to_go(fed(ToleranceTest(tolerance, cases), [TIED] * 10)) == 2 * (pairs - 10)


def test_a_candidate_that_passes_nothing_is_never_no_worse():
    assert fed(ToleranceTest(0.1, 1), [(False, False)] * 52).verdict == "incomplete"


def test_a_suspect_needs_more_evidence_the_more_suspects_there_are():
    assert pairs_to_settle(with_suspects(1), [LOST] * 30) == (6, "worse")
    assert pairs_to_settle(with_suspects(5), [LOST] * 30) == (9, "worse")


def test_a_suspect_is_dropped_once_it_is_clearly_not_down_by_half_or_after_thirty_pairs():
    assert pairs_to_settle(with_suspects(1), [TIED] * 30) == (3, "no_worse")
    assert pairs_to_settle(with_suspects(1), [WON]) == (1, "no_worse")
    assert pairs_to_settle(with_suspects(1), [LOST, LOST, LOST, WON] * 8) == (30, "no_worse")


def test_ungraded_trials_neither_convict_nor_clear_a_suspect():
    assert pairs_to_settle(with_suspects(1), [(True, None), TIED] * 15) == (30, "incomplete")


@pytest.mark.parametrize("pair", [(True, None), (None, False), (None, None)])
def test_an_ungraded_trial_counts_against_both_verdicts(pair):
    test = fed(ToleranceTest(0.1, 100), [pair] * 10)
    assert test.counts_for_worse[0] == 0 and test.counts_for_within == [10, 0, 0]


def test_a_case_that_a_side_never_had_graded_is_tried_again_even_if_it_did_not_fall():
    assert pairs_to_settle(with_suspects(1, (False, None)), [TIED] * 9) == (3, "no_worse")
    test = with_suspects(1, (False, None))
    assert pairs_to_settle(test, [(False, None)] * 9) == (3, "incomplete") and test.pause == Pause.UNGRADED
    test.resume()
    assert pairs_to_settle(test, [TIED]) == (1, "no_worse")


def test_pairs_are_counted_in_the_order_drawn_and_each_round_has_every_case_in_a_new_order():
    queue = PairQueue(ToleranceTest(0.1, 10), seed=1)
    first, *later = draws = queue.draw_ahead(slots=20, trials_left=1000)
    rounds = [[draw.case for draw in draws[start : start + 10]] for start in (0, 10)]
    assert rounds[0] != rounds[1] and sorted(rounds[0]) == sorted(rounds[1]) == list(range(10))
    for draw in later:
        draw.trials[0].ending, draw.trials[1].ending = Ending.PASSED, Ending.FAILED
    queue.count_finished()
    assert queue.test.counts_for_worse == [0, 0, 0]
    first.trials[0].ending = first.trials[1].ending = Ending.PASSED
    queue.count_finished()
    assert (queue.test.verdict, queue.test.counts_for_worse) == ("worse", [8, 1, 0])


CONDITIONS = {
    "plain": {},
    "quick failures": {"failure_time": 0.05},
    "errors": {"error_rate": 0.02},
    "quick failures and errors": {"failure_time": 0.05, "error_rate": 0.02},
}


def shares(comparisons, cases, drop, conditions):
    random, verdicts = Random(f"{cases} {drop} {conditions}"), Counter()
    for _ in range(comparisons):
        rates = pass_rates(random, cases)
        verdicts[simulate(random, rates, lowered(rates, drop), **CONDITIONS[conditions])[0]] += 1
    return Counter({verdict: count / comparisons for verdict, count in verdicts.items()})


@pytest.mark.parametrize(
    ("comparisons", "cases", "conditions"),
    [
        pytest.param(100, 20, "quick failures and errors", marks=pytest.mark.lengthy),
        *(
            pytest.param(comparisons, cases, conditions, marks=pytest.mark.slow)
            for comparisons, cases in ((1000, 20), (200, 1000))
            for conditions in CONDITIONS
        ),
    ],
)
def test_wrong_verdicts_are_rare(comparisons, cases, conditions):
    unchanged, dropped = (shares(comparisons, cases, drop, conditions) for drop in (0, 0.1))
    assert unchanged["worse"] <= 0.03 and unchanged["no_worse"] >= 0.95
    assert dropped["no_worse"] <= 0.05 and dropped["worse"] >= 0.85
