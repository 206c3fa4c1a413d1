"""Finding a smallest set of changes that still causes a fault: Zeller's delta debugging, a round at a time."""

from collections.abc import Callable, Generator
from itertools import pairwise
from typing import TypeVar

Asked = TypeVar("Asked")
Told = TypeVar("Told")
Subset = tuple[int, ...]


def smallest_cause(
    changes: Subset, which_fail: Callable[[list[Subset]], Generator[Asked, Told, list[Subset]]]
) -> Generator[Asked, Told, Subset]:
    """No change can be left out of what is returned. `which_fail` tries several subsets together, and may yield to do so."""
    pieces = 2
    while len(changes) > 1:
        cuts = [len(changes) * index // pieces for index in range(pieces + 1)]
        parts = [changes[start:end] for start, end in pairwise(cuts)]
        if failing := (yield from which_fail(parts)):
            changes, pieces = min(failing, key=len), 2
        elif failing := (yield from which_fail([without(changes, part) for part in parts])):
            changes, pieces = min(failing, key=len), max(pieces - 1, 2)
        elif pieces < len(changes):
            pieces = min(2 * pieces, len(changes))
        else:
            break
    return changes


def without(changes: Subset, some: Subset) -> Subset:
    return tuple(change for change in changes if change not in some)
