"""The gate with a tolerance on simulated cases, through the product's own test and queue."""

import heapq
from itertools import count

from evals_app.statistics.pair_queue import Ending, PairQueue
from evals_app.statistics.tolerance import Pause, ToleranceTest
from evals_app.statistics.tolerance_forecast import default_budget


def pass_rates(random, cases):
    """Most cases nearly always pass, and a few are flaky or hard. The mean is 0.8."""
    return [random.betavariate(2, 0.5) for _ in range(cases)]


def lowered(rates, drop):
    """Every rate in proportion, so that their mean falls by exactly `drop`."""
    share = 1 - drop * len(rates) / sum(rates)
    return [rate * share for rate in rates]


def simulate(random, baseline, candidate, *, tolerance=0.1, slots=8, failure_time=1.0, error_rate=0.0):
    """The verdict and the trials started. A failure takes `failure_time` of the time of a pass."""
    queue = PairQueue(ToleranceTest(tolerance, len(baseline)), random.getrandbits(48))
    budget, now, started, order = default_budget(len(baseline), tolerance), 0.0, 0, count()
    waiting, running = [], []
    while not queue.test.verdict:
        drawn = queue.draw_ahead(slots, budget - started - len(waiting))
        waiting += [(draw.case, trial) for draw in drawn for trial in draw.trials]
        while waiting and len(running) < slots:
            case, trial = waiting.pop(0)
            ending = (
                Ending.PASSED if random.random() < (baseline, candidate)[trial.side][case] else Ending.FAILED
            )
            took = random.expovariate(1) * (failure_time if ending == Ending.FAILED else 1)
            if random.random() < error_rate:
                ending = Ending.UNGRADED
            heapq.heappush(running, (now + took, next(order), trial, ending))
            started += 1
        if not running:
            queue.test.pause = Pause.BUDGET
            break
        now, _, trial, trial.ending = heapq.heappop(running)
        queue.count_finished()
    return queue.test.verdict, started
