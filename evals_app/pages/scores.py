"""Choosing the named scores that a page draws. A pack may have any number of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evals_app.grading.findings import Judgement
from evals_app.models import PackRun
from evals_app.reports.score_wording import coverage

MOST_TILES = 12
MOST_IN_ROW = 4
MOST_CHARTS = 8


class Tile(NamedTuple):
    name: str
    value: float
    # For a mean, which trials it is over, unless that is all the graded ones.
    note: str = ""


@dataclass(frozen=True)
class Tiles:
    shown: list[Tile]
    left_out: int

    @classmethod
    def of(cls, tiles: list[Tile]) -> "Tiles":
        shown = sorted(tiles)[:MOST_TILES]
        return cls(shown, len(tiles) - len(shown))


def trial_tiles(scores: Mapping[str, float]) -> Tiles:
    return Tiles.of([Tile(name, score) for name, score in scores.items()])


def criteria_rows(judgement: Judgement | None) -> list[tuple[str, Judgement]]:
    """A list, since a template would take `criteria.items` to mean a criterion that is named "items"."""
    if judgement is None or not judgement.criteria:
        return []
    return list(judgement.criteria.items())


def mean_tiles(pack_run: PackRun) -> Tiles:
    return Tiles.of([Tile(name, mean, mean_note(pack_run, name)) for name, mean in pack_run.scores.items()])


def mean_note(pack_run: PackRun, name: str) -> str:
    return coverage(pack_run.score_trials[name], pack_run.passed + pack_run.failed)


def names_in(all_scores: Iterable[Mapping[str, float]]) -> list[str]:
    """Each name once, with those of the earlier mappings first."""
    return list(dict.fromkeys(name for scores in all_scores for name in sorted(scores)))
