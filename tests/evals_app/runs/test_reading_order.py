import random

import pytest

from evals_app.grading.outcomes import PENDING, WORST_FIRST
from evals_app.runs.reading_order import _in_order

OUTCOMES = [*WORST_FIRST, PENDING]


@pytest.mark.parametrize("seed", range(20))
def test_cases_come_by_their_worst_trial_however_the_database_lists_them(seed):
    chance = random.Random(seed)
    trials = [
        (chance.choice([9, 10, 2**33]), chance.choice([0, 2, 11, 49_999]), chance.choice(OUTCOMES), pk)
        for pk in chance.sample(range(1, 2000), 2 * seed)
    ]

    def place(trial):
        pack_run, position, outcome, pk = trial
        worst = min(OUTCOMES.index(other[2]) for other in trials if other[:2] == (pack_run, position))
        return worst, pack_run, position, OUTCOMES.index(outcome), pk

    values = [str(value) for trial in trials for value in trial]
    assert _in_order(values) == [pk for *_, pk in sorted(trials, key=place)]
