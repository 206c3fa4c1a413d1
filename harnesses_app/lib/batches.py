"""Splitting a long sequence, so that no query has too many values and no step holds too many rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, of which the last may be shorter. Python 3.12 has this as `itertools.batched`."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
