from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.urls import path
from django.utils.functional import cached_property
from rest_framework.response import Response

from evals_app.agreement.standing import Standings
from evals_app.api import shapes
from evals_app.api.idempotency import idempotency_key, replay_headers
from evals_app.history.receive import receive_run, receive_trials
from evals_app.history.records import RunRecord, TrialBatch
from evals_app.models import PackRun, Run, Trial
from evals_app.reports.downloads import ReportFormat, report_download
from evals_app.reports.floors import floor_json
from evals_app.runs.admission import Admission
from evals_app.runs.lifecycle import cancel_run, find_run, reopen_run
from evals_app.runs.new_run import NewRun
from evals_app.runs.queries import (
    Page,
    RunFilter,
    TrialFilter,
    current_result,
    find_trial,
    list_runs,
    list_trials,
    with_packs,
)
from evals_app.runs.requests import NewRunRequest
from evals_app.runs.start import start_run
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.api.base import View, endpoint, present, url_with
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.remedies import Place, remedy_for


def trial_json(trial: Trial, agent_id: str) -> Json:
    remedy = remedy_for(trial.error_code, Place.CONSOLE)
    return present(
        shapes.TrialOut, trial, id=trial.public_id, pack=agent_id, remedy=remedy, scores=trial.named_scores
    )


def _pack_run_json(run: Run, pack_run: PackRun, standings: Standings) -> Json:
    return present(
        shapes.PackRunOut,
        pack_run,
        pack=pack_run.pack.agent_id,
        version=pack_run.version.digest,
        floor=None if run.is_active else floor_json(pack_run.floor, pack_run.forgiven),
        judge_standing=standings.json_of([pack_run]),
    )


class RunView(View):
    @cached_property
    def waiting_reasons(self) -> WaitingReasons:
        return WaitingReasons(self.org_id)

    @cached_property
    def standings(self) -> Standings:
        return Standings(self.org_id)

    def run_json(self, run: Run) -> Json:
        """`run` comes from `with_packs`."""
        standing = self.standings.json_of(list(run.pack_runs.all()))
        packs = [_pack_run_json(run, each, self.standings) for each in run.pack_runs.all()]
        waiting = self.waiting_reasons.of(run)
        return present(
            shapes.RunOut,
            run,
            packs=packs,
            judge_standing=standing,
            waiting_reason=waiting,
            result=None if run.is_active else run.result,
        )

    def answer(self, run: Run, status: int = 200, **headers: str) -> Response:
        return Response(self.run_json(with_packs(Run.objects.all()).get(pk=run.pk)), status, headers=headers)

    def paged(self, found: Page[Any], show: Callable[[Any], Json]) -> Json:
        next_url = found.next_cursor and url_with(self.request, cursor=found.next_cursor)
        return {
            "data": [show(row) for row in found.rows],
            "next_cursor": found.next_cursor,
            "next_url": next_url,
        }


class Runs(RunView):
    @endpoint(query=RunFilter, returns=shapes.cursor_page_of(shapes.RunOut))
    def get(self, query: RunFilter) -> Json:
        """List runs, newest first."""
        page = list_runs(self.org_id, query)
        self.standings.prepare(each for run in page.rows for each in run.pack_runs.all())
        return self.paged(page, self.run_json)

    @endpoint(body=NewRunRequest, returns=shapes.RunOut, status=201)
    def post(self) -> Response:
        """Start a run on the workers. Sent again with the same Idempotency-Key header, it gives the same run."""
        request = parse(NewRunRequest, self.body)
        if request.dry_run:
            return Response(NewRun(Admission(self.actor, request).plan()).estimate())
        run, is_new = start_run(self.actor, request, idempotency_key(self.request))
        return self.answer(run, 201, **replay_headers(is_new=is_new))


class OneRun(RunView):
    @endpoint(returns=shapes.RunOut)
    def get(self, run_id: str) -> Response:
        """A run's status and totals."""
        return self.answer(find_run(self.org_id, run_id))


class Trials(RunView):
    @endpoint(query=TrialFilter, returns=shapes.cursor_page_of(shapes.TrialOut))
    def get(self, run_id: str, query: TrialFilter) -> Json:
        """List a run's trials."""
        run = find_run(self.org_id, run_id)
        agents = dict(run.pack_runs.values_list("pk", "pack__agent_id"))
        return self.paged(list_trials(run, query), lambda trial: trial_json(trial, agents[trial.pack_run_id]))


class Report(RunView):
    @endpoint(query=ReportFormat, returns=dict)
    def get(self, run_id: str, query: ReportFormat) -> HttpResponse:
        """The report that `tackroom run` writes."""
        return report_download(find_run(self.org_id, run_id), query)


class Cancel(RunView):
    @endpoint(returns=shapes.RunOut)
    def post(self, run_id: str) -> Response:
        """Stop a run. Its unfinished trials are skipped."""
        return self.answer(cancel_run(find_run(self.org_id, run_id).pk))


class Retry(RunView):
    @endpoint(returns=shapes.RunOut)
    def post(self, run_id: str) -> Response:
        """Redo a run's errors, skips and unfinished trials, on the workers."""
        return self.answer(reopen_run(find_run(self.org_id, run_id).pk, Run.WorkedBy.WORKERS, {}, retry=True))


class OneTrial(View):
    @endpoint(returns=shapes.TrialDetailOut)
    def get(self, trial_id: str) -> Json:
        """A trial, with its answer, checks and transcript."""
        trial = find_trial(self.org_id, trial_id)
        result, has_run = current_result(trial), hasattr(trial, "detail")
        return trial_json(trial, trial.pack_run.pack.agent_id) | {
            "model": trial.pack_run.model,
            "answer": result.answer.text if has_run else None,
            **result.findings.grades_json(),
            "scores": result.findings.scores,
            "usage": result.findings.usage.as_json() if has_run else None,
            "judge_usage": result.findings.judge_usage.as_json() if has_run else None,
            "user_usage": result.findings.user_usage.as_json() if has_run else None,
            "warnings": result.findings.warnings,
            "judge_standing": Standings(self.org_id).json_of_trial(trial),
            "events": result.answer.events,
        }


class PublishedRuns(RunView):
    @endpoint(body=RunRecord, returns=shapes.RunOut, status=201)
    def post(self) -> Response:
        """Begin to publish a run from elsewhere. A run that is here already is answered with 200."""
        run, is_new = receive_run(self.actor, parse(RunRecord, self.body))
        return self.answer(run, 201 if is_new else 200)


class PublishedTrials(RunView):
    @endpoint(body=TrialBatch, returns=shapes.RunOut)
    def post(self, run_id: str) -> Response:
        """Add a batch of results to a published run."""
        run = find_run(self.org_id, run_id)
        return self.answer(receive_trials(run.pk, parse(TrialBatch, self.body).trials))


urlpatterns = [
    path("runs", Runs.as_view()),
    path("runs/<str:run_id>", OneRun.as_view()),
    path("runs/<str:run_id>/trials", Trials.as_view()),
    path("runs/<str:run_id>/report", Report.as_view()),
    path("runs/<str:run_id>/cancel", Cancel.as_view()),
    path("runs/<str:run_id>/retry", Retry.as_view()),
    path("trials/<str:trial_id>", OneTrial.as_view()),
    path("published-runs", PublishedRuns.as_view()),
    path("published-runs/<str:run_id>/trials", PublishedTrials.as_view()),
]
