"""Whether the next answer to review is drawn from the judge's passes or from its fails."""

from collections.abc import Mapping
from random import Random

# The smaller group is kept about this many draws ahead of its third, so that a draw is seldom forced.
_LEAD = 1.5
# How much the chance of a group rises for each draw that it is behind.
_CHANCE_PER_DRAW = 0.25
_LEAST_CHANCE = 0.15


def choose_group(sizes: Mapping[bool, int], drawn: Mapping[bool, int], rng: Random) -> bool:
    """True for the judge's passes. Both groups must have an answer left.

    The groups are drawn in proportion to their sizes, but each gets at least a third of the draws. Chance decides
    the turns, because a fixed pattern would tell the reviewer what the judge said.
    """
    draws = drawn[True] + drawn[False] + 1
    for group in (False, True):
        if drawn[group] < draws // 3:
            return group
    least = min(draws / 3 + _LEAD, draws / 2)
    in_proportion = draws * sizes[True] / (sizes[True] + sizes[False])
    wanted_passes = min(max(in_proportion, least), draws - least)
    passes_behind = wanted_passes - drawn[True] - 0.5
    chance = 0.5 + _CHANCE_PER_DRAW * passes_behind
    return rng.random() < min(max(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
