"""The list of runs, the form that starts one, and a run's own page."""

from collections.abc import Iterable, Iterator

from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.cache import patch_vary_headers
from django.utils.functional import cached_property
from django.utils.text import capfirst

from evals_app.models import PackRun, Run, Trial
from evals_app.pages import scores
from evals_app.pages.run_form import RunFormPage
from evals_app.pages.trial_list import TrialList
from evals_app.pages.trials import refresh_seconds, trial_context
from evals_app.reports.downloads import ReportFormat, report_download
from evals_app.reports.floors import floor_in_words, floor_json
from evals_app.runs.lifecycle import cancel_run, find_run, reopen_run
from evals_app.runs.queries import RunFilter, error_codes, find_trial, list_runs, with_packs
from evals_app.runs.requests import RunRequest
from evals_app.runs.start import start_run
from evals_app.runs.study_inputs import is_for_study
from evals_app.runs.trial_search import TrialSearch
from evals_app.statistics.floor import FloorState
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.baselines import partial_baseline_warning, pin_run, unpin_run
from evals_app.studies.unfinished import can_resume
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json, counted
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page
from harnesses_app.pages.console_words import in_console_words
from harnesses_app.pages.form_errors import page_message
from harnesses_app.pages.paging import Offset

ROWS = 50
REGRADES_NAMED = 3
# reading.js sends it when it opens a trial and the top of the page can stay as it is.
LIST_ONLY_HEADER = "X-List-Only"
FOLDED_FILTERS = ("pack", "case", "label", "tag", "score", "score_below", "score_above", "input", "value")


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
            purposes=[purpose for purpose in Run.Purpose.values if purpose != Run.Purpose.RUBRIC],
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
        pack_runs = list(run.pack_runs.all())
        search = TrialSearch(run, pack_runs)
        context = self._list_context(search) | {
            "run": run,
            "has_judge": search.has_judge,
            "values": request.GET,
            "packs": [pack_run.pack.agent_id for pack_run in pack_runs],
        }
        if LIST_ONLY_HEADER not in request.headers:
            context |= self._summary_context(run, pack_runs)
        response = self.show("runs/one.html", **context)
        patch_vary_headers(response, [LIST_ONLY_HEADER])
        return response

    def _summary_context(self, run: Run, pack_runs: list[PackRun]) -> Json:
        """For runs/summary.html."""
        # Failures come first, so advice about errors waits for their filter instead of pushing the rows down.
        shows_remedies = not run.failed or self.request.GET.get("outcome") in ("error", "skip")
        # A pack's means and forgiven failures are worked out when the run stops.
        stopped = [] if run.is_active else pack_runs
        means = [(each.pack, scores.mean_tiles(each)) for each in stopped if each.scores]
        # A single mean stands among the run's facts, since a card of its own would push the trials down.
        has_one_mean = len(pack_runs) == 1 and sum(len(tiles.shown) for _, tiles in means) == 1
        is_unfinished = not run.is_active and run.passed + run.failed < run.trial_count
        has_local_model = any(each.model.startswith("local/") for each in pack_runs)
        return {
            "has_summary": True,
            "pack_runs": pack_runs,
            "every": refresh_seconds(run),
            "regrades": list(
                run.regrades.order_by("-created_at").values_list("pk", flat=True)[:REGRADES_NAMED]
            ),
            "means": [] if has_one_mean else means,
            "only_mean": means[0][1].shown[0] if has_one_mean else None,
            "reused": run.trials.reused().count() if run.may_reuse and run.is_active else run.reused,
            "floors": list(_floor_notices(stopped)),
            "error_codes": error_codes(run) if shows_remedies and not run.is_history else [],
            "waiting": WaitingReasons(self.org_id).of(run),
            "is_loading": run.is_active and not run.done and has_local_model,
            "is_unfinished": is_unfinished,
            "is_for_study": is_for_study(run),
            "can_retry": is_unfinished and not (run.is_history or run.is_health_check or is_for_study(run)),
            "can_finish_study": bool(is_unfinished and run.study and can_resume(run.study)),
            "ungraded": run.trial_count - run.passed - run.failed,
            "warnings": [in_console_words(warning) for warning in run.warnings],
            "pin_warning": partial_baseline_warning(run) if self.typed.get("action") == "pin" else None,
            "is_pinned": any(each.pack.baseline_id == each.pk for each in pack_runs),
            "has_baseline": any(each.pack.baseline_id for each in pack_runs),
        }

    def _list_context(self, search: TrialSearch) -> Json:
        query, opened = self.request.GET, self._opened_trial()
        context: Json = {"has_more_filters": any(query.get(name) for name in FOLDED_FILTERS)}
        try:
            trials = TrialList(search, query, opened)
        except UserError as error:
            # The form stays, to be put right. No rows are shown, since they would pass for the filter's result.
            context |= {"filter_problem": page_message(error)}
            return context | TrialList(search, QueryDict()).filters_context()
        offset = self.query(Offset).offset if query.get("offset") else None
        context |= {"filters": trials.filters} | trials.filters_context() | trials.rows_context(offset)
        return context | (trial_context(opened, trials, self.request) if opened else {})

    def _opened_trial(self) -> Trial | None:
        trial_id = self.request.GET.get("trial")
        trial = find_trial(self.org_id, trial_id) if trial_id else None
        if trial and trial.run_id != self.run.pk:
            raise NotFound("That trial is not one of this run's.")
        return trial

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
