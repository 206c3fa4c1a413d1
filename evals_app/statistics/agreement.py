"""How well a judge agrees with people's labels, and the pass rate that those labels imply.

The labels are a stratified sample: the judge's passes and its fails are drawn at different rates. So each
label stands for its group's size divided by the number of labels in that group.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import fsum, hypot
from typing import NamedTuple

from evals_app.statistics.intervals import Interval, wilson

MIN_LABELS = 20
MIN_LABELS_IN_GROUP = 5


class Verdicts(NamedTuple):
    """What the judge and a person said about one trial."""

    judge_passed: bool
    person_passed: bool
    # False if it is no pass whatever either says, as when it failed a check.
    can_pass: bool = True


@dataclass
class Group:
    """Trials that had the same chance of being drawn."""

    size: int = 0
    # How many of them are no pass whatever the judge or a person says.
    ruled_out: int = 0
    sample: list[Verdicts] = field(default_factory=list)


class Agreement(NamedTuple):
    agreement: float
    # None if the judge and the people gave one and the same verdict throughout.
    kappa: float | None
    # The share of bad answers that the judge passes. None if no label says fail.
    false_pass_rate: float | None
    # The share of good answers that the judge fails. None if no label says pass.
    false_fail_rate: float | None


def labels_needed(groups: Sequence[Group]) -> int:
    """How many more labels it takes before figures are given. A small group needs no more than it has trials."""
    in_all = min(MIN_LABELS, sum(group.size for group in groups)) - sum(len(group.sample) for group in groups)
    in_groups = sum(max(min(MIN_LABELS_IN_GROUP, group.size) - len(group.sample), 0) for group in groups)
    return max(in_all, in_groups)


def measure_agreement(groups: Sequence[Group]) -> Agreement | None:
    """The judge's own verdicts against the labels, whatever the checks found. None if there is no label."""
    # The estimated number of trials for each pair of a judge's verdict and a person's.
    trials = dict.fromkeys([(True, True), (True, False), (False, True), (False, False)], 0.0)
    for group in groups:
        counts = Counter((each.judge_passed, each.person_passed) for each in group.sample)
        for pair, count in counts.items():
            trials[pair] += group.size * count / len(group.sample)
    both_pass, false_passes, false_fails, both_fail = trials.values()
    good, bad = both_pass + false_fails, both_fail + false_passes
    if not good + bad:
        return None
    # Cohen's kappa, in the form for two verdicts. The divisor is exactly 0 when kappa is undefined.
    divisor = (both_pass + false_passes) * bad + (both_fail + false_fails) * good
    return Agreement(
        agreement=(both_pass + both_fail) / (both_pass + both_fail + false_passes + false_fails),
        kappa=2 * (both_pass * both_fail - false_passes * false_fails) / divisor if divisor else None,
        false_pass_rate=false_passes / bad if bad else None,
        false_fail_rate=false_fails / good if good else None,
    )


def corrected_pass_rate(groups: Sequence[Group], trials: int) -> Interval:
    """The share of `trials` that would pass if people had judged them all, with its 95% interval.

    Any of `trials` that are in no group count as fails.
    """
    passes, below, above = [], [], []
    for group in groups:
        if candidates := group.size - group.ruled_out:
            share = _share_of_good_answers(group)
            passes.append(candidates * share.rate)
            below.append(candidates * (share.rate - share.low))
            above.append(candidates * (share.high - share.rate))
    total = fsum(passes)
    low, high = max(total - hypot(*below), 0.0), min(total + hypot(*above), trials)
    return Interval(total / trials, low / trials, high / trials)


def _share_of_good_answers(group: Group) -> Interval:
    """Among the group's trials that can pass."""
    labels = [each.person_passed for each in group.sample if each.can_pass]
    if not labels:
        # Nothing is known about them. The group's other labels, if it has any, are the best guess.
        good = sum(each.person_passed for each in group.sample)
        return Interval(good / max(len(group.sample), 1), 0.0, 1.0)
    share = sum(labels) / len(labels)
    if len(labels) >= group.size - group.ruled_out:
        return Interval(share, share, share)
    return wilson(share, len(labels))
