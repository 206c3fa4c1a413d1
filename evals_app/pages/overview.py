from django.db.models import Case, QuerySet, Sum, When
from django.http import HttpRequest, HttpResponse

from evals_app.health.totals import by_agent, standing
from evals_app.models import CaseStats, Run, Schedule, StoredPack
from evals_app.models.runs import ACTIVE
from evals_app.runs.queries import with_packs
from evals_app.stored_packs.versions import all_packs
from evals_app.trends.pack_history import latest_runs
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, Slice, page_at

TROUBLES_SHOWN = 10
SPARKLINE_RUNS = 20
BY_TROUBLE = Case(
    *(When(trouble=kind, then=rank) for rank, kind in enumerate(CaseStats.Trouble.values)), default=9
)


def case_stats(org_id: str) -> QuerySet[CaseStats]:
    return (
        CaseStats.objects.filter(pack__org=org_id)
        .select_related("pack")
        .defer("pack__problems", "pack__domain_context")
    )


def pack_rows(page: Slice) -> list[Json]:
    """Each pack's rolling rate is on the model that it last ran on."""
    packs: list[StoredPack] = page.rows
    recent = latest_runs(packs, SPARKLINE_RUNS)
    sums = CaseStats.objects.filter(pack__in=packs).values_list("pack", "model")
    rolling = {(row[0], row[1]): row[2:] for row in sums.annotate(Sum("rolling_passes"), Sum("rolling_runs"))}
    health = by_agent(packs[0].org_id, [pack.agent_id for pack in packs]) if packs else {}
    rows = []
    for pack in packs:
        latest = recent[pack.pk][-1] if recent[pack.pk] else None
        passes, runs = rolling.get((pack.pk, latest.model if latest else ""), (0, 0))
        rows.append(
            {
                "pack": pack,
                "latest": latest,
                "points": [point for point in recent[pack.pk] if not point.is_partial],
                "health": standing(health[pack.agent_id]) if pack.agent_id in health else None,
                "rate": passes / runs if runs else None,
            }
        )
    return rows


class Overview(Page):
    section = "overview"

    def get(self, request: HttpRequest) -> HttpResponse:
        page = page_at(all_packs(self.org_id), self.query(Offset).offset)
        troubled = case_stats(self.org_id).exclude(trouble="").order_by(BY_TROUBLE, "-last_at")
        # Sorted here: asked to sort them, SQLite would walk every run instead of the few that are active.
        active = sorted(
            with_packs(Run.objects.filter(org=self.org_id, status__in=ACTIVE))[:100], key=lambda run: run.pk
        )[:10]
        reasons = WaitingReasons(self.org_id)
        return self.show(
            "overview.html",
            page=page,
            packs=pack_rows(page),
            troubled=page_at(troubled, 0, TROUBLES_SHOWN),
            active=active,
            waiting=next(filter(None, map(reasons.of, active)), None),
            stuck_schedules=Schedule.objects.filter(org=self.org_id, is_enabled=True).exclude(problem="")[:5],
        )
