"""Comparisons and explanations."""

from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from evals_app.models import Run, Study, TrialDetail
from evals_app.models.runs import trial_id
from evals_app.pages.run_form import RunFormPage
from evals_app.reports.comparisons import case_in_words, figures, remarks, sections
from evals_app.reports.downloads import ReportFormat, comparison_download
from evals_app.reports.explanations import cause_groups, evidence_in_words
from evals_app.runs.queries import Cursor
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.differences import Differences
from evals_app.studies.queries import list_studies
from evals_app.studies.requests import ComparisonRequest, ExplanationRequest
from evals_app.studies.rounds import cancel_study, find_study, progress_of
from evals_app.studies.sequential.evidence import can_resume
from evals_app.studies.sequential.progress import evidence_progress
from evals_app.studies.sequential.resume import ResumeRequest, resume_study
from evals_app.studies.sides import sides_of
from evals_app.studies.start import (
    admit_comparison,
    prepare_explanation,
    start_comparison,
    start_study,
)
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page
from harnesses_app.pages.diffs import side_by_side

ANSWERS_SHOWN, CASES_SHOWN, CHANGES_SHOWN = 10, 100, 50
ANSWER_CHARACTERS = 4000


def progress_context(study: Study) -> Json:
    done, total = progress_of(study)
    return {
        "study": study,
        "done": done,
        "total": total,
        "evidence": evidence_progress(study),
        "waiting": WaitingReasons(study.org_id).of(study),
    }


def _marked(changes: list[Json]) -> list[Json]:
    return [
        change | {"sides": side_by_side(change["before"] or "", change["after"] or "")}
        for change in changes[:CHANGES_SHOWN]
    ]


class Comparisons(RunFormPage):
    section = "comparisons"

    def get(self, request: HttpRequest) -> HttpResponse:
        packs = list(all_packs(self.org_id).values_list("agent_id", flat=True))
        return self.show(
            "studies/list.html",
            page=list_studies(self.org_id, Study.Kind.COMPARISON, self.query(Cursor)),
            packs=packs,
            values=request.GET.dict() or {"pack": packs[0] if packs else ""},
            sides=["pinned", "current", "last", "model=", "harness="],
            **self.run_choices(),
        )

    def do_start(self) -> HttpResponse:
        given = {
            name: text
            for name in ("pack", "baseline", "candidate")
            if (text := self.typed.get(name, "").strip())
        }
        wanted = parse(ComparisonRequest, self.run_fields() | self.gate_fields() | given)
        study = start_comparison(self.actor, admit_comparison(self.actor, wanted), Run.WorkedBy.WORKERS)
        return self.done(to=f"/comparisons/{study.pk}")


class StudyPage(Page):
    section = "comparisons"
    kind = Study.Kind.COMPARISON

    @cached_property
    def study(self) -> Study:
        return find_study(self.org_id, self.kind, self.kwargs[f"{self.kind}_id"])

    def do_cancel(self, **names: str) -> HttpResponse:
        cancel_study(self.study.pk)
        return self.done()


class OneComparison(StudyPage):
    def get(self, request: HttpRequest, comparison_id: str) -> HttpResponse:
        if "format" in request.GET:
            return comparison_download(self.study, self.query(ReportFormat))
        if "brief" in request.GET:
            return self.show("studies/brief.html", **progress_context(self.study))
        context = progress_context(self.study) | {
            "explanation": self._explanation(),
            "can_resume": can_resume(self.study),
        }
        if result := self.study.result:
            context |= {
                "sections": self._sections(result),
                "figures": figures(result),
                "remarks": remarks(result),
            }
            context["changes"] = _marked(self._changes())
        return self.show("studies/comparison.html", **context)

    def do_explain(self, comparison_id: str) -> HttpResponse:
        explanation = self._explanation()
        if not (explanation and explanation.is_active):
            runs = {"good_run_id": self.study.baseline_run_id, "bad_run_id": self.study.candidate_run_id}
            wanted = parse(ExplanationRequest, runs | {"scenarios": self.study.options["scenarios"]})
            explanation = start_study(prepare_explanation(self.actor, wanted, Run.WorkedBy.WORKERS))
        return self.done(to=f"/explanations/{explanation.pk}")

    def do_resume(self, comparison_id: str) -> HttpResponse:
        limits = {name: self.typed.get(name, "").strip() or None for name in ResumeRequest.model_fields}
        resume_study(self.org_id, self.study.pk, Run.WorkedBy.WORKERS, parse(ResumeRequest, limits))
        return self.done()

    def _explanation(self) -> Study | None:
        same = Study.objects.filter(
            baseline_run=self.study.baseline_run_id, candidate_run=self.study.candidate_run_id
        )
        return same.filter(kind=Study.Kind.EXPLANATION).defer("result").order_by("-pk").first()

    def _sections(self, result: Json) -> list[Json]:
        moved = [c for c in result["cases"] if (c["is_blocking"] or c["state"] == "fixed")][:ANSWERS_SHOWN]
        ids = [case[f"{side}_trial_id"] for case in moved for side in ("baseline", "candidate")]
        details = TrialDetail.objects.filter(
            pk__in=[int(each.removeprefix("trial_"), 16) for each in ids if each]
        )
        texts = {
            trial_id(pk): text
            for pk, text in details.values_list("pk", Substr("answer", 1, ANSWER_CHARACTERS))
        }
        for case in moved:
            case["answers"] = side_by_side(
                *(texts.get(case[f"{side}_trial_id"], "") for side in ("baseline", "candidate"))
            )
        return [
            {
                "title": title,
                "count": len(cases),
                "cases": [case | {"words": case_in_words(case)} for case in cases[:CASES_SHOWN]],
            }
            for title, cases in sections(result)
        ]

    def _changes(self) -> list[Json]:
        baseline, candidate = sides_of(self.study)
        pairs = [
            (baseline[agent].frozen.snapshot, pack.frozen.snapshot)
            for agent, pack in candidate.items()
            if agent in baseline
        ]
        known = (pair for pair in pairs if all(snapshot.check_digests is None for snapshot in pair))
        return [
            change.as_json()
            for change in dict.fromkeys(c for pair in known for c in Differences(*pair).changes)
        ]


class OneExplanation(StudyPage):
    kind = Study.Kind.EXPLANATION

    def get(self, request: HttpRequest, explanation_id: str) -> HttpResponse:
        context = progress_context(self.study)
        if result := self.study.result:
            context["causes"] = [
                (_marked(group), evidence_in_words(group[0])) for group in cause_groups(result)
            ]
            context |= {"changes": _marked(result["changes"]), "remarks": remarks(result)}
        return self.show("studies/explanation.html", **context)
