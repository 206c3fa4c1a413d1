"""The mean of each named score over some trials."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from evals_app.grading.outcomes import GRADED


class ScoreMeans:
    """Collects the scores of trials. The stored figures and the report both use it, so they agree."""

    def __init__(self) -> None:
        self._values: dict[str, list[float]] = defaultdict(list)

    def add(self, outcome: str, scores: Mapping[str, float]) -> None:
        """A trial that ended in an error may have some scores. As in pass rates, it is left out."""
        if outcome in GRADED:
            for name, score in scores.items():
                self._values[name].append(score)

    def figures(self) -> dict[str, Mapping[str, float]]:
        """Each score's mean and the number of trials that have it, in the order of the names."""
        names = sorted(self._values)
        return {
            "scores": {name: fmean(self._values[name]) for name in names},
            "score_trials": {name: len(self._values[name]) for name in names},
        }
