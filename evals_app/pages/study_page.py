"""What the pages of comparisons, explanations and experiments share."""

from django.http import HttpResponse
from django.utils.functional import cached_property

from evals_app.models import Run, Study
from evals_app.pages.run_form import budget_fields
from evals_app.statistics.gate import FRESH_TRIALS
from evals_app.studies.requests import ResumeRequest
from evals_app.studies.resume import resume_study
from evals_app.studies.rounds import cancel_study, find_study
from evals_app.studies.sequential.evidence import has_tolerance
from evals_app.studies.unfinished import can_resume, remainder_of
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page


class StudyPage(Page):
    section = "comparisons"
    kind = Study.Kind.COMPARISON

    @cached_property
    def study(self) -> Study:
        return find_study(self.org_id, self.kind, self.kwargs[f"{self.kind}_id"])

    def do_cancel(self, **names: str) -> HttpResponse:
        cancel_study(self.study.pk)
        return self.done()

    def do_resume(self, **names: str) -> HttpResponse:
        request = parse(ResumeRequest, self.typed_limits())
        resume_study(self.org_id, self.study.pk, Run.WorkedBy.WORKERS, request, self.kind)
        return self.done(to=self.request.path)

    def typed_limits(self) -> Json:
        return budget_fields(self.typed)

    def resume_context(self) -> Json:
        """For studies/resume.html."""
        study = self.study
        if not can_resume(study):
            return {"can_resume": False}
        return {
            "can_resume": True,
            "remainder": None if has_tolerance(study) else remainder_of(study),
            "fresh_trials": FRESH_TRIALS,
            "has_budget": has_tolerance(study)
            or bool(study.options["max_trials"] or study.options["max_cost"]),
        }
