"""The history of one case, and two of its answers side by side."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from pydantic import BaseModel, ConfigDict, Field

from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models import PackRun, StoredPack, Trial
from evals_app.pages.changes import changes_address, shown_changes
from evals_app.runs.changes.between import changes_between, changes_of_pairs
from evals_app.runs.queries import Page as Rows
from evals_app.runs.queries import find_trial
from evals_app.statistics.policy import FORGIVABLE_SKIP
from evals_app.stored_packs.versions import find_pack
from evals_app.trends.attention import Attention
from evals_app.trends.pack_history import counted_runs, failing_streak, trend_runs, with_earlier_runs
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip
from harnesses_app.pages.base import Page
from harnesses_app.pages.diffs import side_by_side

HISTORY_RUNS, HISTORY_ROWS = 20, 40
# How far back the start of a failure is looked for.
STREAK_RUNS = 100
# As in the statistics, a trial that was never reached says nothing about its case.
_NOT_REACHED = Q(outcome=PENDING) | (Q(outcome=Outcome.SKIP) & ~Q(error_code=FORGIVABLE_SKIP))
_UNUSED_FIGURES = ("scores", "score_trials", "min_pass_rates")
_ROW_FIELDS = (
    *("run", "pack_run", "case", "position", "repeat", "outcome", "reason", "score", "duration_ms"),
    *("reused_from", "judge_key", "judge_passed"),
)


class CaseChoice(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    pack: str
    case: str
    model: str | None = None
    cursor: str = Field("0-0", pattern="^[0-9]{1,9}-[0-9]{1,9}$")


@dataclass
class Row:
    trial: Trial
    run: PackRun
    # Django's filters for dates and for cutting text would take a third of the page's time.
    when: str
    setup: str
    # On a run's last row: what changed before that run, and the page that shows the diffs.
    changed: str = ""
    changes_address: str = ""


class History(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(CaseChoice)
        pack = find_pack(self.org_id, wanted.pack)
        stats = list(pack.stats.filter(case=wanted.case).order_by("-frozen_at"))
        attention = Attention(self.org_id)
        newest = list(_runs(wanted, pack)[:STREAK_RUNS])
        page = _trials(wanted, pack, newest)
        return self.show(
            "trials/history.html",
            pack=pack,
            case=wanted.case,
            standings=[attention.standing(row) for row in stats if wanted.model in (None, row.model)],
            page=page,
            last_judged=next((row.trial for row in page.rows if row.trial.judge_key), None),
            models=[row.model for row in stats],
            values=request.GET,
            ticked=request.GET.getlist("trial"),
            **_streak(wanted, pack, newest),
        )


def _runs(wanted: CaseChoice, pack: StoredPack) -> QuerySet[PackRun]:
    return counted_runs(pack, wanted.model).defer(*_UNUSED_FIGURES)


def _streak(wanted: CaseChoice, pack: StoredPack, runs: list[PackRun]) -> Json:
    # A reused answer is no new evidence.
    streak = failing_streak([run for run in runs if not run.reused], wanted.case)
    context: Json = {"streak": streak, "runs_searched": STREAK_RUNS if len(runs) == STREAK_RUNS else None}
    if streak and streak.last_good:
        found = changes_between(streak.last_good, streak.first, case=wanted.case)
        context |= {"cause": found, "cause_address": changes_address(pack, found)}
    return context


def _trials(wanted: CaseChoice, pack: StoredPack, newest: list[PackRun]) -> Rows[Row]:
    """The cursor counts runs, then trials within them, since one run may repeat a case thousands of times."""
    skipped_runs, skipped_trials = map(int, wanted.cursor.split("-"))
    end = skipped_runs + HISTORY_RUNS + 1
    runs = newest[skipped_runs:end] if end <= STREAK_RUNS else list(_runs(wanted, pack)[skipped_runs:end])
    by_id = {run.pk: run for run in runs[:HISTORY_RUNS]}
    places = {pk: place for place, pk in enumerate(by_id)}
    reached = Trial.objects.filter(pack_run__in=by_id, case=wanted.case).exclude(_NOT_REACHED)
    # Sorted here, since a join to the runs lets the database start from all of the pack's runs.
    keys = sorted(
        (places[run], repeat, pk) for run, repeat, pk in reached.values_list("pack_run", "repeat", "pk")
    )
    ids = [pk for _, _, pk in keys[skipped_trials : skipped_trials + HISTORY_ROWS + 1]]
    trials = Trial.objects.only(*_ROW_FIELDS).annotate(excerpt=Substr("detail__answer", 1, 200)).in_bulk(ids)
    rows = [_row(trials[pk], by_id[trials[pk].pack_run_id]) for pk in ids]
    _mark_changes(rows, pack)
    if len(rows) > HISTORY_ROWS:
        return Rows(rows[:HISTORY_ROWS], f"{skipped_runs}-{skipped_trials + HISTORY_ROWS}")
    return Rows(rows, f"{skipped_runs + HISTORY_RUNS}-0" if len(runs) > HISTORY_RUNS else None)


def _row(trial: Trial, run: PackRun) -> Row:
    when = f"{run.created_at.day} {run.created_at:%b %H:%M}"
    return Row(trial, run, when, f"{clip(run.model, 40)} · {run.harness}")


def _mark_changes(rows: list[Row], pack: StoredPack) -> None:
    """Runs that left the case out have no row, so their changes show on the next run that has one."""
    last_rows = {row.run.pk: row for row in rows}
    oldest_first = [row.run for row in reversed(last_rows.values())]
    for found in changes_of_pairs(with_earlier_runs(oldest_first, trend_runs(pack))):
        row = last_rows[found.after.pk]
        row.changed, row.changes_address = found.in_words, changes_address(pack, found)


class Answers(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        if len(chosen := request.GET.getlist("trial")) != 2:
            return self._back_to_history()
        trials = sorted(
            (find_trial(self.org_id, each) for each in chosen), key=lambda t: (t.run.created_at, t.pk)
        )
        earlier, later = trials
        before, after = (trial.detail.answer if hasattr(trial, "detail") else "" for trial in trials)
        changed = None
        if earlier.pack_run_id != later.pack_run_id:
            case = later.case if earlier.case == later.case else None
            changed = shown_changes(changes_between(earlier.pack_run, later.pack_run, case=case), self.actor)
        return self.show(
            "trials/answers.html",
            sides=list(zip(trials, (before, after), side_by_side(before, after), strict=True)),
            trial=later,
            is_same=before == after,
            changed=changed,
        )

    def _back_to_history(self) -> HttpResponse:
        """The history asks for two trials, and keeps those that were ticked."""
        query = self.request.GET.copy()
        if "pack" not in query:
            if "trial" not in query:
                raise UserError("Open a case's history from its pack, and tick two trials to compare.")
            trial = find_trial(self.org_id, str(query["trial"]))
            query["pack"], query["case"] = trial.pack_run.pack.agent_id, trial.case
        query["wants"] = "two"
        return HttpResponseRedirect(f"/history?{query.urlencode()}")
