"""Experiments."""

from datetime import datetime
from typing import Literal

from django.http import HttpResponse
from django.urls import path
from pydantic import Field
from rest_framework.response import Response

from evals_app.agreement.standing_lookups import result_with_standing
from evals_app.api import shapes
from evals_app.api.idempotency import idempotency_key, replay_headers
from evals_app.api.runs import RunView
from evals_app.models import Run, Study
from evals_app.reports.downloads import ExperimentFormat, experiment_download
from evals_app.runs.queries import Cursor
from evals_app.runs.start import once
from evals_app.studies.experiment_start import admit_experiment, start_experiment
from evals_app.studies.experiments.progress import arms_with_runs
from evals_app.studies.experiments.requests import ExperimentRequest
from evals_app.studies.queries import list_studies
from evals_app.studies.requests import ResumeRequest
from evals_app.studies.resume import resume_study
from evals_app.studies.rounds import cancel_study, find_study, progress_of
from evals_app.studies.unfinished import can_resume
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.api.base import View, endpoint, present
from harnesses_app.api.shapes import Shape
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

_KIND = Study.Kind.EXPERIMENT


class ExperimentOut(Shape):
    id: str
    status: Literal["running", "finished", "cancelled", "interrupted"]
    waiting_reason: str | None
    verdict: str | None = Field(description="complete or incomplete.")
    summary: str | None
    packs: list[str]
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None


class ExperimentDetail(ExperimentOut):
    trials_done: int
    trial_count: int
    can_resume: bool
    arms: list[Json] = Field(description="Each has `arm`, `label` and `run_id`, and in the end its figures.")
    result: Json | None = Field(description="What the command's --json prints.")


def _detail(study: Study) -> Json:
    done, total = progress_of(study)
    return present(
        ExperimentDetail,
        study,
        waiting_reason=WaitingReasons(study.org_id).of(study),
        trials_done=done,
        trial_count=total,
        can_resume=can_resume(study),
        result=result_with_standing(study),
        arms=study.result["arms"] if study.result else [arm for arm, _ in arms_with_runs(study)],
    )


class Experiments(RunView):
    @endpoint(query=Cursor, returns=shapes.cursor_page_of(ExperimentOut))
    def get(self, query: Cursor) -> Json:
        """List experiments, newest first."""
        return self.paged(
            list_studies(self.org_id, _KIND, query),
            lambda row: present(ExperimentOut, row, waiting_reason=self.waiting_reasons.of(row)),
        )

    @endpoint(body=ExperimentRequest, returns=ExperimentDetail, status=201)
    def post(self) -> Response:
        """Start an experiment on the workers. It honours Idempotency-Key."""
        request = parse(ExperimentRequest, self.body)
        if request.dry_run:
            return Response(admit_experiment(self.actor, request).estimate())

        def start(request_fields: Json) -> Study:
            plan = admit_experiment(self.actor, request)
            return start_experiment(
                self.actor, plan, Run.WorkedBy.WORKERS, request.provenance.model_dump(), **request_fields
            )

        study, is_new = once(Study, self.actor, idempotency_key(self.request), request, start)
        return Response(_detail(study), 201, headers=replay_headers(is_new=is_new))


class OneExperiment(View):
    @endpoint(returns=ExperimentDetail)
    def get(self, experiment_id: str) -> Json:
        """Its progress, and its result once it has one."""
        return _detail(find_study(self.org_id, _KIND, experiment_id))


class CancelExperiment(View):
    @endpoint(returns=ExperimentDetail)
    def post(self, experiment_id: str) -> Json:
        """Stop it, and its runs."""
        return _detail(cancel_study(find_study(self.org_id, _KIND, experiment_id).pk))


class ResumeExperiment(View):
    @endpoint(body=ResumeRequest, returns=ExperimentDetail)
    def post(self, experiment_id: str) -> Json:
        """Redo the trials that were not graded, and rank the arms again. Its id may be `last`."""
        request = parse(ResumeRequest, self.body)
        return _detail(resume_study(self.org_id, experiment_id, Run.WorkedBy.WORKERS, request, _KIND))


class ExperimentReport(View):
    @endpoint(query=ExperimentFormat, returns=dict)
    def get(self, experiment_id: str, query: ExperimentFormat) -> HttpResponse:
        """The report that `tackroom experiment` writes."""
        return experiment_download(find_study(self.org_id, _KIND, experiment_id), query)


urlpatterns = [
    path("experiments", Experiments.as_view()),
    path("experiments/<str:experiment_id>", OneExperiment.as_view()),
    path("experiments/<str:experiment_id>/cancel", CancelExperiment.as_view()),
    path("experiments/<str:experiment_id>/resume", ResumeExperiment.as_view()),
    path("experiments/<str:experiment_id>/report", ExperimentReport.as_view()),
]
