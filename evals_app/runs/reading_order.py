"""The order in which a person reads a run: the worst cases first, each with all its repeats."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Aggregate, Count, QuerySet, TextField

from evals_app.grading.outcomes import PENDING, WORST_FIRST
from evals_app.models import Trial
from evals_app.models.runs import TOTAL_BY_OUTCOME
from evals_app.runs.sized_cache import SizedCache
from evals_app.runs.trial_search import TrialCriteria, TrialSearch, failures_by_check

Found = TypeVar("Found")
_RANKS: dict[str, int] = {outcome: rank for rank, outcome in enumerate((*WORST_FIRST, PENDING))}
# Ordering and counting read every trial of a run. From this size on, a process keeps its latest results.
LARGE_RUN = 5000
_kept = SizedCache[Any](capacity=600_000)


@dataclass(frozen=True)
class Counts:
    """How many trials each choice of an outcome or a check would show."""

    outcomes: dict[str, int]
    checks: Counter[str]


def reading_order(search: TrialSearch, wanted: TrialCriteria, including: Trial | None = None) -> list[int]:
    """The ids of the matching trials. Do not change the list.

    `including` is in it even if it does not match, so that a reader who has just labelled it can go on from it.
    """
    order = _remembered("order", search, wanted, lambda: _in_order(_sort_columns(search.matching(wanted))))
    if including is None or including.pk in order:
        return order
    others = _sort_columns(search.matching(wanted).exclude(pk=including.pk))
    return _in_order(others + _sort_columns(Trial.objects.filter(pk=including.pk)))


def _sort_columns(trials: QuerySet[Trial]) -> list[str]:
    """The pack run, position, outcome and id of each trial, one after another.

    They are read as one text. SQLite's driver gives up the GIL for each row, which takes seconds on a busy server.
    """
    text = trials.aggregate(all=_Joined("pack_run", "position", "outcome", "pk"))["all"]
    return text.split(",") if text else []


class _Joined(Aggregate):
    """These columns of every row, as one text with commas between the values."""

    function = "STRING_AGG"
    template = "%(function)s(%(expressions)s, ',')"
    arg_joiner = " || ',' || "
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT")


def _in_order(values: list[str]) -> list[int]:
    """It sorts by one column at a time, because a tuple for each trial would keep the garbage collector busy."""
    pack_runs, positions, outcomes, pks = (values[column::4] for column in range(4))
    cases = [int(pack_run) << 32 | int(place) for pack_run, place in zip(pack_runs, positions, strict=True)]
    ranks, ids = [_RANKS[outcome] for outcome in outcomes], list(map(int, pks))
    rows = sorted(range(len(ids)), key=ids.__getitem__)
    rows.sort(key=ranks.__getitem__)
    # A case's worst trial is written last, so its rank stays.
    worst_ranks = {cases[row]: ranks[row] for row in reversed(rows)}
    rows.sort(key=cases.__getitem__)
    rows.sort(key=lambda row: worst_ranks[cases[row]])
    return [ids[row] for row in rows]


def count_choices(search: TrialSearch, wanted: TrialCriteria) -> Counts:
    """Under all the filters but `outcome` and `check`, since choosing one of those replaces both."""
    others = wanted.without("outcome", "check")

    def count() -> Counts:
        run, trials = search.run, search.matching(others)
        if others.given:
            found = dict(trials.values_list("outcome").annotate(Count("pk")))
        else:
            found = {outcome: getattr(run, total) for outcome, total in TOTAL_BY_OUTCOME.items()}
            found[PENDING] = run.trial_count - run.done
        outcomes = {str(outcome) or "pending": found.get(outcome, 0) for outcome in _RANKS}
        return Counts(outcomes, failures_by_check(trials))

    return _remembered("counts", search, others, count)


def _remembered(
    kind: str, search: TrialSearch, wanted: TrialCriteria, work_out: Callable[[], Found]
) -> Found:
    run = search.run
    # A label can change at any time, and so can the trials of a run that is not over or is being published.
    if run.trial_count < LARGE_RUN or run.is_active or run.done < run.trial_count or wanted.label:
        return work_out()
    state = (run.finished_at, run.passed, run.failed, run.errors)
    key = (kind, run.pk, *search.pack_runs, state, *wanted.given.items())
    found: Found | None = _kept.get(key)
    if found is None:
        found = work_out()
        _kept.put(key, found, len(found) + LARGE_RUN if isinstance(found, list) else LARGE_RUN)
    return found
