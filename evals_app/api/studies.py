"""Comparisons, explanations and pins."""

from django.http import HttpResponse
from django.urls import URLPattern, path
from rest_framework.response import Response

from evals_app.agreement.standing_lookups import result_with_standing
from evals_app.api import shapes
from evals_app.api.evidence_shapes import ComparisonDetail
from evals_app.api.idempotency import idempotency_key, replay_headers
from evals_app.api.runs import RunView
from evals_app.models import Run, Study
from evals_app.reports.downloads import ReportFormat, comparison_download
from evals_app.runs.lifecycle import find_run
from evals_app.runs.queries import Cursor
from evals_app.runs.start import once
from evals_app.studies.baselines import pin_run, unpin_run
from evals_app.studies.queries import list_studies
from evals_app.studies.requests import ComparisonRequest, ExplanationRequest, ResumeRequest
from evals_app.studies.resume import resume_study
from evals_app.studies.rounds import cancel_study, find_study, progress_of
from evals_app.studies.sequential.progress import evidence_progress
from evals_app.studies.start import (
    admit_comparison,
    estimate_explanation,
    prepare_explanation,
    start_comparison,
    start_study,
)
from evals_app.studies.unfinished import can_resume
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.api.base import View, endpoint, present
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

_PAGE = shapes.cursor_page_of(shapes.StudyOut)


def _detail(study: Study) -> Json:
    done, total = progress_of(study)
    waiting = WaitingReasons(study.org_id).of(study)
    result = result_with_standing(study)
    return (result or {}) | present(
        _shape_of(study.kind),
        study,
        result=result,
        waiting_reason=waiting,
        trials_done=done,
        trial_count=total,
        evidence=evidence_progress(study),
        can_resume=can_resume(study),
    )


def _shape_of(kind: str) -> type[shapes.StudyDetail]:
    return ComparisonDetail if kind == Study.Kind.COMPARISON else shapes.StudyDetail


class _Studies(RunView):
    def listed(self, kind: str, query: Cursor) -> Json:
        page = list_studies(self.org_id, kind, query)
        return self.paged(
            page,
            lambda row: present(shapes.StudyOut, row, waiting_reason=self.waiting_reasons.of(row)),
        )


class Comparisons(_Studies):
    @endpoint(query=Cursor, returns=_PAGE)
    def get(self, query: Cursor) -> Json:
        """List comparisons, newest first."""
        return self.listed(Study.Kind.COMPARISON, query)

    @endpoint(body=ComparisonRequest, returns=ComparisonDetail, status=201)
    def post(self) -> Response:
        """Start a comparison on the workers. It honours Idempotency-Key."""
        request = parse(ComparisonRequest, self.body)
        if request.dry_run:
            return Response(admit_comparison(self.actor, request).estimate())

        def start(request_fields: Json) -> Study:
            proposal = admit_comparison(self.actor, request)
            return start_comparison(
                self.actor, proposal, Run.WorkedBy.WORKERS, request.provenance.model_dump(), **request_fields
            )

        study, is_new = once(Study, self.actor, idempotency_key(self.request), request, start)
        return Response(_detail(study), 201, headers=replay_headers(is_new=is_new))


class Explanations(_Studies):
    @endpoint(query=Cursor, returns=_PAGE)
    def get(self, query: Cursor) -> Json:
        """List explanations, newest first."""
        return self.listed(Study.Kind.EXPLANATION, query)

    @endpoint(body=ExplanationRequest, returns=shapes.StudyDetail, status=201)
    def post(self) -> Response:
        """Start to look for the change that made one run worse than another. It honours Idempotency-Key."""
        request = parse(ExplanationRequest, self.body)
        if request.dry_run:
            return Response(
                estimate_explanation(prepare_explanation(self.actor, request, Run.WorkedBy.WORKERS))
            )

        def start(request_fields: Json) -> Study:
            return start_study(
                prepare_explanation(self.actor, request, Run.WorkedBy.WORKERS, **request_fields)
            )

        study, is_new = once(Study, self.actor, idempotency_key(self.request), request, start)
        return Response(_detail(study), 201, headers=replay_headers(is_new=is_new))


class Report(View):
    @endpoint(query=ReportFormat, returns=dict)
    def get(self, comparison_id: str, query: ReportFormat) -> HttpResponse:
        """The report that `tackroom compare` writes."""
        return comparison_download(find_study(self.org_id, Study.Kind.COMPARISON, comparison_id), query)


class Resume(View):
    @endpoint(body=ResumeRequest, returns=ComparisonDetail)
    def post(self, comparison_id: str) -> Json:
        """Finish a comparison that stopped without a verdict, keeping its graded trials. Its id may be `last`."""
        request = parse(ResumeRequest, self.body)
        return _detail(resume_study(self.org_id, comparison_id, Run.WorkedBy.WORKERS, request))


class Pin(View):
    @endpoint(returns=shapes.Done)
    def post(self, run_id: str) -> Json:
        """Make a run its packs' baseline."""
        return {"message": pin_run(find_run(self.org_id, run_id, as_baseline=True))}


class Unpin(View):
    @endpoint(returns=shapes.Done)
    def post(self, run_id: str) -> Json:
        """Leave a run's packs without a baseline."""
        return {"message": unpin_run(find_run(self.org_id, run_id, as_baseline=True))}


def _item_routes(kind: str) -> list[URLPattern]:
    class One(View):
        @endpoint(returns=_shape_of(kind))
        def get(self, **names: str) -> Json:
            """Its progress, and its result once it has one."""
            return _detail(find_study(self.org_id, kind, *names.values()))

    class Cancel(View):
        @endpoint(returns=_shape_of(kind))
        def post(self, **names: str) -> Json:
            """Stop it, and its runs."""
            return _detail(cancel_study(find_study(self.org_id, kind, *names.values()).pk))

    return [
        path(f"{kind}s/<str:{kind}_id>", One.as_view()),
        path(f"{kind}s/<str:{kind}_id>/cancel", Cancel.as_view()),
    ]


urlpatterns = [
    path("comparisons", Comparisons.as_view()),
    path("comparisons/<str:comparison_id>/report", Report.as_view()),
    path("comparisons/<str:comparison_id>/resume", Resume.as_view()),
    path("explanations", Explanations.as_view()),
    *(
        route
        for kind in (Study.Kind.COMPARISON.value, Study.Kind.EXPLANATION.value)
        for route in _item_routes(kind)
    ),
    path("runs/<str:run_id>/pin", Pin.as_view()),
    path("runs/<str:run_id>/unpin", Unpin.as_view()),
]
