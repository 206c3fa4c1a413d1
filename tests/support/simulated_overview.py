"""Seeded histories, judged as the overview judges them. Run this module for the rates in docs/attention.md."""

import random
from collections import Counter

from evals_app.statistics.intervals import PassCount
from evals_app.statistics.new_failures import beyond_noise, find_drop


def noisy(chance, rate, runs, repeat=1):
    return [PassCount(sum(chance.random() < rate for _ in range(repeat)), repeat) for _ in range(runs)]


def broken(passed, failed, repeat=1):
    return [PassCount(repeat, repeat)] * passed + [PassCount(0, repeat)] * failed


def newly_failing(histories):
    """The places of those that are, strongest evidence first."""
    totals = Counter(PassCount(*map(sum, zip(*runs, strict=True))) for runs in histories)
    drops = {place: drop for place, runs in enumerate(histories) if (drop := find_drop(runs))}
    return list(beyond_noise(drops, totals))


def overviews(count, cases, rate, runs, repeat=1, first=None):
    """`first` is the history of one more case, which has the place 0."""
    chance, extra = random.Random(17), [first] if first else []
    return [
        newly_failing([*extra, *(noisy(chance, rate, runs, repeat) for _ in range(cases))])
        for _ in range(count)
    ]


if __name__ == "__main__":
    for cases, rate, runs, repeat in [
        (30, 0.7, 15, 1),
        (30, 0.7, 18, 1),
        (30, 0.5, 20, 1),
        (30, 0.95, 20, 1),
        (30, 0.7, 5, 3),
        (30, 0.7, 5, 20),
        (1, 0.9, 20, 1),
        (300, 0.7, 20, 1),
        (1000, 0.99, 20, 1),
    ]:
        count = 2000 if cases <= 30 else 200
        alarms = sum(map(bool, overviews(count, cases, rate, runs, repeat)))
        failed = 3 if repeat == 1 else 1
        with_break = overviews(count, cases, rate, runs, repeat, broken(runs - failed, failed, repeat))
        found, led = sum(0 in each for each in with_break), sum(each[:1] == [0] for each in with_break)
        print(
            cases, rate, runs, repeat, *(f"{each / count:.1%}" for each in (alarms, found, led)), flush=True
        )
