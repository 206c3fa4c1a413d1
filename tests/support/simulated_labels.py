"""Runs with a known true pass rate, labelled through the product's own draw and statistics.

`python -m tests.support.simulated_labels` prints the table in docs/agreement.md.
"""

import os
import random
from collections import Counter
from typing import NamedTuple

from evals_app.labels.groups import choose_group
from evals_app.statistics.agreement import Group, Verdicts, corrected_pass_rate, labels_needed

TRIALS = 1000


class World(NamedTuple):
    good: float
    # How often the judge passes a good answer, and fails a bad one.
    passes_good: float
    fails_bad: float
    # The share of trials that fail a check, whatever their answer is like.
    fail_a_check: float = 0


WORLDS = [World(0.7, 0.95, 0.9), World(0.7, 0.95, 0.6), World(0.9, 0.97, 0.7), World(0.7, 0.95, 0.6, 0.25)]


def _trials(world, rng):
    trials = []
    for _ in range(TRIALS):
        is_good = rng.random() < world.good
        judge_passed = rng.random() < (world.passes_good if is_good else 1 - world.fails_bad)
        trials.append(Verdicts(judge_passed, is_good, rng.random() >= world.fail_a_check))
    return trials


def _labelled_groups(trials, labels, rng):
    from evals_app.labels.sample import place_of

    run_id, first = f"run_{rng.getrandbits(128):032x}", rng.randrange(10**6)
    order = sorted(range(len(trials)), key=lambda index: place_of(run_id, first + index))
    queues = {group: [trials[i] for i in order if trials[i].judge_passed is group] for group in (True, False)}
    sizes, drawn = {group: len(queue) for group, queue in queues.items()}, Counter()
    for _ in range(labels):
        left = [group for group in queues if drawn[group] < sizes[group]]
        drawn[choose_group(sizes, drawn, rng) if len(left) == 2 else left[0]] += 1
    return [
        Group(len(queue), sum(not trial.can_pass for trial in queue), queue[: drawn[group]])
        for group, queue in queues.items()
    ]


def coverage_and_width(world, labels, runs, seed=1):
    """How often the interval holds the run's true rate, and its mean width."""
    rng, covered, width = random.Random(seed), 0, 0
    for _ in range(runs):
        trials = _trials(world, rng)
        groups = _labelled_groups(trials, labels, rng)
        assert not labels_needed(groups)
        found = corrected_pass_rate(groups, TRIALS)
        covered += (
            found.low <= sum(each.person_passed and each.can_pass for each in trials) / TRIALS <= found.high
        )
        width += found.high - found.low
    return covered / runs, width / runs


if __name__ == "__main__":
    import django

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    for each in WORLDS:
        cells = ("{:.1%}, {:.2f}".format(*coverage_and_width(each, labels, 3000)) for labels in (20, 30, 60))
        print(each, *cells, sep=" | ", flush=True)
