"""A pack's runs over time, read from the figures that each stored when it finished."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import reduce
from itertools import takewhile
from operator import or_
from typing import Any

from django.db.models import BooleanField, Count, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from evals_app.grading.outcomes import GRADED, PENDING, WORST_FIRST, Outcome
from evals_app.models import PackRun, Run, StoredPack, Trial
from evals_app.models.runs import STATS_PURPOSES

MAX_POINTS = 60


def trend_runs(pack: Any, model: str | None = None) -> QuerySet[PackRun]:
    """Newest first. `pack` may be a reference to an outer query's."""
    runs = PackRun.objects.filter(pack=pack, is_in_trends=True).defer("snapshot", "sealed_servers")
    return (runs.filter(model=model) if model else runs).order_by("-created_at")


def counted_runs(pack: StoredPack, model: str | None = None) -> QuerySet[PackRun]:
    """Newest first, all whose trials feed statistics. Unlike trends, that includes runs that did not finish."""
    # With a join, the database may start from the runs, and then has to sort them all.
    own_run = Run.objects.filter(pk=OuterRef("run"))
    # Compared outside the subquery, PostgreSQL would expect few rows to match, and read all the pack's runs.
    is_counted = Subquery(
        own_run.values(is_counted=Q(purpose__in=STATS_PURPOSES)), output_field=BooleanField()
    )
    runs = PackRun.objects.filter(is_counted, pack=pack).annotate(status=Subquery(own_run.values("status")))
    runs = runs.filter(model=model) if model else runs
    return runs.defer("snapshot", "sealed_servers").order_by("-created_at")


def points_in(pack: StoredPack, model: str | None, days: int | None) -> tuple[list[PackRun], int]:
    """Oldest first, and how many runs they stand for. Without `days`, the latest; else evenly spread over them."""
    runs = trend_runs(pack, model)
    if days is None:
        latest = list(runs[: MAX_POINTS // 2])
        return latest[::-1], len(latest)
    ids = list(
        runs.filter(created_at__gte=timezone.now() - timedelta(days=days)).values_list("pk", flat=True)
    )
    step = max((len(ids) - 1) / (MAX_POINTS - 1), 1)
    chosen = [ids[round(index * step)] for index in range(min(len(ids), MAX_POINTS))]
    found = PackRun.objects.filter(pk__in=chosen).defer("snapshot", "sealed_servers")
    return sorted(found, key=lambda point: point.created_at), len(ids)


def latest_runs(packs: Sequence[StoredPack], count: int) -> dict[int, list[PackRun]]:
    """Each pack's, oldest first, in two queries however many packs and runs there are."""
    oldest_wanted = Subquery(trend_runs(OuterRef("pk")).values("created_at")[count - 1 : count])
    cutoffs = StoredPack.objects.filter(pk__in=[pack.pk for pack in packs]).values_list("pk", oldest_wanted)
    wanted = [
        Q(pack=pk, is_in_trends=True) & (Q(created_at__gte=since) if since else Q()) for pk, since in cutoffs
    ]
    found: dict[int, list[PackRun]] = {pack.pk: [] for pack in packs}
    rows = (
        PackRun.objects.filter(reduce(or_, wanted)).defer("snapshot", "sealed_servers").order_by()
        if wanted
        else ()
    )
    for row in sorted(rows, key=lambda row: row.created_at):
        found[row.pack_id].append(row)
    return found


def with_earlier_runs(points: Sequence[PackRun], among: QuerySet[PackRun]) -> list[tuple[PackRun, PackRun]]:
    """Each point after the run to compare it with: the last on its model, or else the point before it.

    `points` are oldest first. For each model's first point, that run is looked for in `among`, however old it is.
    """
    first_points = {point.model: point.pk for point in reversed(points)}
    earlier = among.filter(model=OuterRef("model"), created_at__lt=OuterRef("created_at")).values("pk")[:1]
    ids = PackRun.objects.filter(pk__in=first_points.values()).values(earlier=Subquery(earlier))
    last_on = {
        run.model: run for run in PackRun.objects.filter(pk__in=ids).defer("snapshot", "sealed_servers")
    }
    pairs, previous = [], None
    for point in points:
        if before := last_on.get(point.model, previous):
            pairs.append((before, point))
        last_on[point.model] = previous = point
    return pairs


@dataclass
class Cell:
    """One case in one run."""

    counts: dict[str, int] = field(default_factory=dict)
    first_trials: dict[str, int] = field(default_factory=dict)

    @property
    def worst(self) -> str:
        return next(outcome for outcome in (*WORST_FIRST, PENDING) if outcome in self.counts)


def cells_of(points: Iterable[PackRun], cases: Sequence[str]) -> dict[tuple[int, str], Cell]:
    trials = Trial.objects.filter(pack_run__in=[point.pk for point in points], case__in=cases)
    cells: dict[tuple[int, str], Cell] = {}
    groups = trials.values_list("pack_run", "case", "outcome").annotate(Count("pk"), Min("pk"))
    for pack_run, case, outcome, count, first in groups:
        cell = cells.setdefault((pack_run, case), Cell())
        cell.counts[outcome], cell.first_trials[outcome] = count, first
    return cells


@dataclass(frozen=True)
class Streak:
    """The runs in which a case has failed, up to now."""

    first: PackRun
    length: int
    # How many of its trials in those runs passed all the same, and how many were graded.
    passes: int
    graded: int
    # The run before them, in which it never failed.
    last_good: PackRun | None


def failing_streak(newest_first: Sequence[PackRun], case: str) -> Streak | None:
    """On the latest model that it now fails on. A pass on another model neither ends nor explains that."""
    cells = cells_of(newest_first, [case])
    outcomes = {pk: cell.counts.keys() & set(GRADED) for (pk, _), cell in cells.items()}
    graded = [point for point in newest_first if outcomes.get(point.pk)]
    for model in dict.fromkeys(point.model for point in graded):
        own = [point for point in graded if point.model == model]
        if failing := list(takewhile(lambda point: Outcome.FAIL in outcomes[point.pk], own)):
            # If it never passed on this model, the change of model is what there is to tell.
            earlier = own[len(failing) :] or graded[graded.index(failing[-1]) :]
            last_good = next((point for point in earlier if Outcome.FAIL not in outcomes[point.pk]), None)
            counts = [cells[point.pk, case].counts for point in failing]
            passes, failures = (
                sum(each.get(name, 0) for each in counts) for name in (Outcome.PASS, Outcome.FAIL)
            )
            return Streak(failing[-1], len(failing), passes, passes + failures, last_good)
    return None
