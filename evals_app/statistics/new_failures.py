"""Which cases have begun to fail more than their own past explains. docs/attention.md gives the method."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from math import exp
from typing import NamedTuple, TypeVar

from evals_app.statistics.exact import hypergeometric, log_comb
from evals_app.statistics.intervals import PassCount

Key = TypeVar("Key")
# If no case has changed, this is the chance that any is called newly failing.
FALSE_ALARM_RATE = 0.1
# A drop that began more runs ago than this is no longer new.
NEW_FOR_RUNS = 10
# Equal chances that were reached by different sums may differ by this share.
_ROUNDING = 1e-9


class Drop(NamedTuple):
    """A case's runs, divided where the later ones look worst against the earlier ones."""

    before: PassCount
    since: PassCount
    runs_since: int
    p_value: float


def find_drop(runs: Sequence[PassCount]) -> Drop | None:
    """`runs` are oldest first. None unless the newest has a failure, and the drop is new and could be significant.

    The trials of one run share a setup and have no order, so a drop can only begin between two runs.
    """
    if len(runs) < 2 or runs[-1].passes == runs[-1].trials:
        return None
    passes, trials = sum(run.passes for run in runs), sum(run.trials for run in runs)
    splits = []
    later_passes = later_trials = 0
    for run in reversed(runs[1:]):
        later_passes += run.passes
        later_trials += run.trials
        chances = _at_most(trials, passes, later_trials)
        splits.append((chances.get(later_passes, 0.0), later_passes, later_trials))
    smallest, later_passes, later_trials = best = min(splits)
    runs_since = splits.index(best) + 1
    if runs_since > NEW_FOR_RUNS or smallest > FALSE_ALARM_RATE + _ROUNDING:
        return None
    # The split was chosen by looking, so every split's chance of looking as bad is added up.
    p_value = sum(_chance_of_reaching(smallest, trials, passes, drawn) for _, _, drawn in splits)
    before = PassCount(passes - later_passes, trials - later_trials)
    return Drop(before, PassCount(later_passes, later_trials), runs_since, p_value)


def beyond_noise(drops: Mapping[Key, Drop], cases: Mapping[PassCount, int]) -> dict[Key, Drop]:
    """The drops that stand out among all the cases, strongest evidence first.

    `cases` counts every case by its totals. This is Benjamini and Hochberg's procedure, in which a case counts
    against a p-value only if some order of its trials could have given one as small. So steady cases hide nothing.
    """
    floors = [(exp(-log_comb(each.trials, each.passes)), count) for each, count in cases.items()]
    ranked = sorted(drops.items(), key=lambda item: item[1].p_value)
    for rank in range(len(ranked), 0, -1):
        p_value = ranked[rank - 1][1].p_value
        rivals = sum(count for floor, count in floors if floor <= p_value * (1 + _ROUNDING))
        if p_value * max(rivals, rank) <= FALSE_ALARM_RATE * rank * (1 + _ROUNDING):
            return dict(ranked[:rank])
    return {}


@lru_cache(maxsize=4096)
def _at_most(trials: int, passes: int, drawn: int) -> dict[int, float]:
    """Fisher's one-sided p-value for each number of passes among `drawn` trials. Negligible ones are left out."""
    least, chances = hypergeometric(trials, passes, drawn)
    by_passes = dict(enumerate(accumulate(chances), start=least))
    return by_passes | dict.fromkeys(range(least + len(chances), min(passes, drawn) + 1), 1.0)


def _chance_of_reaching(p_value: float, trials: int, passes: int, drawn: int) -> float:
    reachable = _at_most(trials, passes, drawn).values()
    return max((chance for chance in reachable if chance <= p_value * (1 + _ROUNDING)), default=0.0)
