"""What needs attention in an organisation: the state of each case, worst first."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Case, Count, F, FloatField, QuerySet, When
from django.db.models.functions import Cast, NullIf
from django.utils.functional import cached_property

from evals_app.models import CaseStats
from evals_app.statistics.intervals import PassCount
from evals_app.statistics.new_failures import Drop, beyond_noise, find_drop
from evals_app.trends.error_causes import ErrorCause, error_causes
from evals_app.trends.gone import Gone, any_of, find_gone, shown_stats
from evals_app.trends.windows import recent_runs

Trouble = CaseStats.Trouble
GONE, CLEARED, ANY_TROUBLE = "gone", "cleared", "any_trouble"
BY_TROUBLE = Case(*(When(trouble=kind, then=rank) for rank, kind in enumerate(Trouble.values)), default=9)
ROLLING_RATE = Cast("rolling_passes", FloatField()) / NullIf("rolling_runs", 0)


class Standing(NamedTuple):
    row: CaseStats
    # A Trouble, GONE or CLEARED. Empty if all is well.
    state: str
    # Why it is newly failing, or why it is gone.
    drop: Drop | None = None
    gone: Gone | None = None


class Attention:
    """Reads the statistics once, so make a new one for each request."""

    def __init__(self, org_id: str) -> None:
        self.org_id = org_id

    @cached_property
    def gone(self) -> list[Gone]:
        """Without a model that never worked but was the last to be run: its errors are listed instead."""
        return [each for each in self.clearable if not each.is_latest]

    @cached_property
    def clearable(self) -> list[Gone]:
        return find_gone(self.org_id)

    @property
    def present(self) -> QuerySet[CaseStats]:
        return shown_stats(self.org_id).exclude(any_of(self.gone))

    @cached_property
    def drops(self) -> dict[int, Drop]:
        """The newly failing rows by their ids, strongest evidence first."""
        mixed = self.present.filter(recent_passes__gt=0, recent_passes__lt=F("recent_runs"))
        totals = mixed.values_list("recent_passes", "recent_runs").annotate(cases=Count("pk"))
        cases = {PassCount(passes, graded): count for passes, graded, count in totals}
        suspects = mixed.filter(has_failed_last_run=True).order_by("pack", "case", "model")
        drops = {}
        for pk, window, overflow in suspects.values_list("pk", "window", "overflow"):
            if drop := find_drop(recent_runs(window, overflow)):
                drops[pk] = drop
        return beyond_noise(drops, cases)

    def errors(self, most: int) -> tuple[list[ErrorCause], int]:
        return error_causes(self.present, most)

    def rows_in(self, state: str | None) -> QuerySet[CaseStats]:
        """With no state, all the rows that are not cleared."""
        if state is None:
            return shown_stats(self.org_id)
        if state == CLEARED:
            return CaseStats.objects.filter(pack__org=self.org_id, is_cleared=True)
        if state == GONE:
            return shown_stats(self.org_id).filter(any_of(self.gone))
        if state == ANY_TROUBLE:
            return self.present.exclude(trouble="")
        if state == Trouble.ERRORING:
            # A failing case keeps that state through an outage, but it has errors too.
            return self.present.exclude(error_trial=None)
        if state == Trouble.NEWLY_FAILING:
            return self.present.filter(pk__in=list(self.drops))
        return self.present.filter(trouble=state).exclude(pk__in=list(self.drops))

    def worst_first(self, rows: QuerySet[CaseStats]) -> list[int]:
        """The ids of these rows. The newly failing come by strength of evidence, and those that are gone come last."""
        # With nothing gone this would be a constant, which PostgreSQL reads as a column's number.
        gone_last = [Case(When(any_of(self.gone), then=1), default=0)] if self.gone else []
        ordered = rows.order_by(
            *gone_last,
            BY_TROUBLE,
            "-has_failed_last_run",
            ROLLING_RATE.asc(nulls_last=True),
            *("pack__agent_id", "case", "model"),
        )
        ranks = {pk: rank for rank, pk in enumerate(self.drops)}
        return sorted(ordered.values_list("pk", flat=True), key=lambda pk: ranks.get(pk, len(ranks)))

    def standings(self, ids: Iterable[int]) -> list[Standing]:
        """In the order given."""
        rows = CaseStats.objects.select_related("pack").defer("pack__problems", "pack__domain_context")
        ids = list(ids)
        by_id = rows.in_bulk(ids)
        return [self.standing(by_id[pk]) for pk in ids]

    def standing(self, row: CaseStats) -> Standing:
        if row.is_cleared:
            return Standing(row, CLEARED)
        if gone := next((each for each in self.gone if each.covers(row)), None):
            return Standing(row, GONE, gone=gone)
        # `drops` tests all the organisation's cases, which a page about a steady case can do without.
        may_have_dropped = row.has_failed_last_run and row.recent_passes > 0
        if may_have_dropped and (drop := self.drops.get(row.pk)):
            return Standing(row, Trouble.NEWLY_FAILING.value, drop)
        return Standing(row, row.trouble)
