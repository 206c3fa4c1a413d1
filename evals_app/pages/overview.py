from django.db.models import Sum
from django.http import HttpRequest, HttpResponse

from evals_app.agreement.standing_lookups import latest_judges
from evals_app.health.totals import by_agent, standing
from evals_app.models import CaseStats, Run, Schedule, StoredPack
from evals_app.models.runs import ACTIVE
from evals_app.pages.first_steps import FirstSteps, hide_first_steps
from evals_app.pages.stats import ClearingPage
from evals_app.runs.queries import with_packs
from evals_app.stored_packs.versions import all_packs
from evals_app.trends.attention import Attention, Trouble
from evals_app.trends.error_causes import ErrorCause
from evals_app.trends.gone import Gone
from evals_app.trends.pack_history import latest_runs
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.text import Json
from harnesses_app.pages.paging import Offset, Slice, page_at

CASES_SHOWN, CAUSES_SHOWN, GONE_SHOWN = 10, 5, 5
SPARKLINE_RUNS = 20


def pack_rows(page: Slice) -> list[Json]:
    """Each pack's rolling rate is on the model that it last ran on, over the cases that it has."""
    packs: list[StoredPack] = page.rows
    recent = latest_runs(packs, SPARKLINE_RUNS)
    counted = CaseStats.objects.filter(pack__in=packs).exclude(removed=CaseStats.Removed.CASE)
    sums = counted.values_list("pack", "model").annotate(
        Sum("rolling_passes"), Sum("rolling_runs"), Sum("rolling_errors")
    )
    rolling = {(row[0], row[1]): row[2:] for row in sums}
    health = by_agent(packs[0].org_id, [pack.agent_id for pack in packs]) if packs else {}
    rows = []
    for pack in packs:
        latest = recent[pack.pk][-1] if recent[pack.pk] else None
        passes, runs, errors = rolling.get((pack.pk, latest.model if latest else ""), (0, 0, 0))
        rows.append(
            {
                "pack": pack,
                "latest": latest,
                "points": [point for point in recent[pack.pk] if not point.is_partial],
                "health": standing(health[pack.agent_id]) if pack.agent_id in health else None,
                "rate": passes / runs if runs else None,
                "errors": errors,
            }
        )
    return rows


class Overview(ClearingPage):
    section = "overview"

    def get(self, request: HttpRequest) -> HttpResponse:
        page = page_at(all_packs(self.org_id), self.query(Offset).offset)
        going = Run.objects.filter(org=self.org_id, status__in=ACTIVE).exclude(purpose=Run.Purpose.RUBRIC)
        # Sorted here: asked to sort them, SQLite would walk every run instead of the few that are active.
        active = sorted(with_packs(going)[:100], key=lambda run: run.pk)[:10]
        reasons = WaitingReasons(self.org_id)
        return self.show(
            "overview.html",
            page=page,
            packs=pack_rows(page),
            active=active,
            first_steps=self._first_steps(has_packs=bool(page.rows)),
            waiting=next(filter(None, map(reasons.of, active)), None),
            stuck_schedules=Schedule.objects.filter(org=self.org_id, is_enabled=True).exclude(problem="")[:5],
            **_needing_attention(Attention(self.org_id)),
        )

    def do_hide_steps(self) -> HttpResponse:
        hide_first_steps(self.actor)
        return self.done(
            'The steps are hidden. "First steps", at the top of the overview, shows them again.', "/"
        )

    def _first_steps(self, *, has_packs: bool) -> FirstSteps | None:
        steps = FirstSteps(self.org_id)
        if not has_packs or "steps" in self.request.GET:
            return steps
        return steps if self.actor.can("editor") and steps.next_unless_hidden() else None


def _needing_attention(attention: Attention) -> Json:
    failing = attention.worst_first(attention.present.filter(trouble__in=[Trouble.FAILING, Trouble.FLAKY]))
    causes, cause_count = attention.errors(CAUSES_SHOWN)
    gone = [each for each in attention.gone if each.troubled]
    troubled = attention.standings(failing[:CASES_SHOWN])
    return {
        "troubled": troubled,
        "judged_cases": latest_judges(each.row for each in troubled),
        "more_cases": len(failing[CASES_SHOWN:]),
        "causes": [(cause, _model_to_clear(cause, attention)) for cause in causes],
        "more_causes": cause_count - len(causes),
        "gone": gone[:GONE_SHOWN],
        "more_gone": len(gone[GONE_SHOWN:]),
    }


def _model_to_clear(cause: ErrorCause, attention: Attention) -> Gone | None:
    """The cause's only model, if no trial on it was ever graded."""
    return next(
        (each for each in attention.clearable if each.is_latest and cause.models == [each.name]), None
    )
