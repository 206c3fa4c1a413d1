from collections.abc import Iterable, Iterator

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from django.utils.text import capfirst

from evals_app.grading.outcomes import WORST_FIRST
from evals_app.models import PackRun, Run
from evals_app.models.runs import TOTAL_BY_OUTCOME
from evals_app.pages import scores
from evals_app.pages.run_form import RunFormPage
from evals_app.reports.downloads import ReportFormat, report_download
from evals_app.reports.floors import floor_in_words, floor_json
from evals_app.runs.lifecycle import cancel_run, find_run, reopen_run
from evals_app.runs.queries import RunFilter, TrialFilter, error_codes, list_runs, list_trials, with_packs
from evals_app.runs.requests import RunRequest
from evals_app.runs.start import start_run
from evals_app.runs.study_inputs import is_for_study
from evals_app.statistics.floor import FloorState
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.baselines import partial_baseline_warning, pin_run, unpin_run
from evals_app.studies.unfinished import can_resume
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.text import counted
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page
from harnesses_app.pages.console_words import in_console_words

ROWS = 50


class Runs(Page):
    section = "runs"

    def get(self, request: HttpRequest) -> HttpResponse:
        page = list_runs(self.org_id, self.query(RunFilter, limit=ROWS // 2))
        return self.show(
            "runs/list.html",
            page=page,
            is_live=any(run.is_active for run in page.rows),
            values=request.GET,
            packs=list(all_packs(self.org_id).values_list("agent_id", flat=True)),
            statuses=Run.Status.values,
            purposes=Run.Purpose.values,
        )


class NewRun(RunFormPage):
    section = "runs"
    reading_role = "editor"

    def get(self, request: HttpRequest) -> HttpResponse:
        packs = [pack.agent_id for pack in all_packs(self.org_id) if pack.can_run]
        values = request.GET.dict()
        cannot_run = values.pop("pack") if values.get("pack", "") not in ("", *packs) else None
        return self.show(
            "runs/new.html",
            packs=packs,
            values=values,
            cannot_run=cannot_run,
            **self.run_choices(),
        )

    def do_start(self) -> HttpResponse:
        wanted = parse(RunRequest, self.run_fields() | {"pack": self.typed.get("pack")})
        run, _ = start_run(self.actor, wanted)
        return self.done(to=f"/runs/{run.pk}")


class OneRun(Page):
    section = "runs"

    @cached_property
    def run(self) -> Run:
        return find_run(self.org_id, self.kwargs["run_id"])

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        run = with_packs(Run.objects.all()).get(pk=self.run.pk)
        pack_runs = {pack_run.pk: pack_run for pack_run in run.pack_runs.all()}
        page = list_trials(run, self.query(TrialFilter, order="worst", limit=ROWS))
        # Failures come first, so advice about errors waits for their filter instead of pushing the rows down.
        shows_remedies = not run.failed or request.GET.get("outcome") in ("error", "skip")
        counts = {outcome.value: getattr(run, TOTAL_BY_OUTCOME[outcome]) for outcome in WORST_FIRST}
        # A pack's means and forgiven failures are worked out when the run stops.
        stopped = [] if run.is_active else list(pack_runs.values())
        names = sorted(scores.names_in(trial.named_scores for trial in page.rows))
        columns = names[: scores.MOST_COLUMNS]
        rows = [
            (trial, pack_runs[trial.pack_run_id].pack, [trial.named_scores.get(name) for name in columns])
            for trial in page.rows
        ]
        means = [(each.pack, scores.mean_tiles(each)) for each in stopped if each.scores]
        # A single mean stands among the run's facts, since a card of its own would push the trials down.
        has_one_mean = len(pack_runs) == 1 and sum(len(tiles.shown) for _, tiles in means) == 1
        is_unfinished = not run.is_active and run.passed + run.failed < run.trial_count
        return self.show(
            "runs/one.html",
            run=run,
            pack_runs=list(pack_runs.values()),
            page=page,
            trials=rows,
            score_columns=columns,
            score_count=len(names),
            means=[] if has_one_mean else means,
            only_mean=means[0][1].shown[0] if has_one_mean else None,
            reused=run.trials.reused().count() if run.may_reuse and run.is_active else run.reused,
            floors=list(_floor_notices(stopped)),
            error_codes=error_codes(run) if shows_remedies and not run.is_history else [],
            counts=counts | {"pending": run.trial_count - run.done},
            waiting=WaitingReasons(self.org_id).of(run),
            is_loading=run.is_active
            and not run.done
            and any(p.model.startswith("local/") for p in pack_runs.values()),
            is_unfinished=is_unfinished,
            is_for_study=is_for_study(run),
            can_retry=is_unfinished and not (run.is_history or run.is_health_check or is_for_study(run)),
            can_finish_study=bool(is_unfinished and run.study and can_resume(run.study)),
            ungraded=run.trial_count - run.passed - run.failed,
            warnings=[in_console_words(warning) for warning in run.warnings],
            pin_warning=partial_baseline_warning(run) if self.typed.get("action") == "pin" else None,
            is_pinned=any(each.pack.baseline_id == each.pk for each in pack_runs.values()),
            has_baseline=any(each.pack.baseline_id for each in pack_runs.values()),
            values=request.GET,
            packs=[pack_run.pack.agent_id for pack_run in pack_runs.values()],
        )

    def do_cancel(self, run_id: str) -> HttpResponse:
        cancel_run(self.run.pk)
        return self.done()

    def do_pin(self, run_id: str) -> HttpResponse:
        if not self.typed.get("is_confirmed") and partial_baseline_warning(self.run):
            return self.get(self.request, run_id)
        return self.done(capfirst(in_console_words(pin_run(self.run))))

    def do_unpin(self, run_id: str) -> HttpResponse:
        return self.done(capfirst(in_console_words(unpin_run(self.run))))

    def do_retry(self, run_id: str) -> HttpResponse:
        if (study := self.run.study) and is_for_study(self.run):
            message = f"Nothing was run, because a retry of this run alone would not change its {study.kind}."
            return self.done(message, to=f"/{study.kind}s/{study.pk}")
        reopen_run(self.run.pk, Run.WorkedBy.WORKERS, {}, retry=True)
        return self.done(to=self.request.path)


def _floor_notices(pack_runs: Iterable[PackRun]) -> Iterator[tuple[str, str]]:
    """The tone and the text of a notice for each pack that has a min_pack_pass_rate."""
    for pack_run in pack_runs:
        floor = floor_json(pack_run.floor, pack_run.forgiven)
        if floor is None:
            continue
        text = floor_in_words(pack_run.pack.agent_id, floor)
        if floor["state"] == FloorState.MISSED:
            yield "bad", text
        elif floor["state"] == FloorState.MET and pack_run.forgiven:
            yield "warn", f"Relaxed: {counted(pack_run.forgiven, 'failure')} forgiven. {text}"
        else:
            yield "", text


class Report(Page):
    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        return report_download(find_run(self.org_id, run_id), self.query(ReportFormat))
