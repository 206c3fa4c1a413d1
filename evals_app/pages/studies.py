"""Comparisons and explanations."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from evals_app.models import Run, Study
from evals_app.pages.changes import shown_changes
from evals_app.pages.comparison_cases import case_groups
from evals_app.pages.next_steps import form_like, next_steps
from evals_app.pages.run_form import RunFormPage
from evals_app.pages.schedule_wording import settings_in_words
from evals_app.pages.study_page import StudyPage
from evals_app.reports.comparisons import figures, is_worse_on_passes, remarks
from evals_app.reports.downloads import ReportFormat, comparison_download
from evals_app.reports.explanations import cause_groups, evidence_in_words
from evals_app.runs.changes.between import changes_between
from evals_app.runs.lifecycle import find_run
from evals_app.runs.queries import Cursor, error_codes
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.conclusion import Sides
from evals_app.studies.queries import list_studies
from evals_app.studies.requests import PINNED, ComparisonRequest, ExplanationRequest, parse_side
from evals_app.studies.rounds import progress_of
from evals_app.studies.sequential.progress import evidence_progress
from evals_app.studies.sides import SIDE_NAMES, read_packs
from evals_app.studies.start import (
    admit_comparison,
    estimate_explanation,
    prepare_explanation,
    start_comparison,
    start_study,
)
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.pages.console_words import in_console_words
from harnesses_app.pages.diffs import side_by_side
from harnesses_app.runtime.remedies import Place, remedy_for

CHANGES_SHOWN = 50
EXPLANATIONS_READ, RUNS_READ = 20, 4


def progress_context(study: Study) -> Json:
    done, total = progress_of(study)
    return {
        "study": study,
        "done": done,
        "total": total,
        "evidence": evidence_progress(study),
        "waiting": WaitingReasons(study.org_id).of(study),
    }


def _with_diffs(changes: list[Json]) -> list[Json]:
    return [
        change | {"sides": side_by_side(change["before"] or "", change["after"] or "")}
        for change in changes[:CHANGES_SHOWN]
    ]


class Comparisons(RunFormPage):
    section = "comparisons"

    def get(self, request: HttpRequest) -> HttpResponse:
        packs = list(all_packs(self.org_id).values_list("agent_id", flat=True))
        page = list_studies(self.org_id, Study.Kind.COMPARISON, self.query(Cursor))
        return self.show(
            "studies/list.html",
            page=page,
            rows=[
                (study, [in_console_words(study.sides[name]["label"]) for name in SIDE_NAMES])
                for study in page.rows
            ],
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
        self._check_stored_sides(wanted)
        study = start_comparison(self.actor, admit_comparison(self.actor, wanted), Run.WorkedBy.WORKERS)
        return self.done(to=f"/comparisons/{study.pk}")

    def _check_stored_sides(self, wanted: ComparisonRequest) -> None:
        """A run that is not found is a fault of its field, and not a missing page."""
        for name in SIDE_NAMES:
            reference = parse_side(getattr(wanted, name), name).stored
            if reference and reference != PINNED:
                try:
                    find_run(self.org_id, reference, as_baseline=name == "baseline")
                except UserError as error:
                    raise UserError(str(error), field=name) from None


class _Explainable(StudyPage):
    """The page of a study of two runs, from which the search for the cause of their difference can be started."""

    @cached_property
    def explanation(self) -> Study | None:
        """The one that found a cause or is still looking, or else the newest."""
        same = Study.objects.filter(
            kind=Study.Kind.EXPLANATION,
            baseline_run=self.study.baseline_run_id,
            candidate_run=self.study.candidate_run_id,
        ).order_by("-pk")
        scenarios = self.study.options["scenarios"]
        found = [each for each in same[:EXPLANATIONS_READ] if each.options["scenarios"] in ([], scenarios)]
        return next(filter(_has_or_seeks_cause, found), found[0] if found else None)

    def do_explain(self, **names: str) -> HttpResponse:
        explanation = self.explanation
        if not (explanation and _has_or_seeks_cause(explanation)):
            explanation = start_study(self._new_explanation(self.typed_limits()))
        return self.done(to=f"/explanations/{explanation.pk}")

    def _new_explanation(self, limits: Json) -> Study:
        runs = {"good_run_id": self.study.baseline_run_id, "bad_run_id": self.study.candidate_run_id}
        wanted = parse(ExplanationRequest, runs | limits | {"scenarios": self.study.options["scenarios"]})
        return prepare_explanation(self.actor, wanted, Run.WorkedBy.WORKERS)

    def estimate(self) -> Json:
        """For studies/explain_form.html. `obstacle` says why a search would find nothing."""
        try:
            found = estimate_explanation(self._new_explanation({}))
        except UserError as error:
            return {"obstacle": in_console_words(str(error))}
        runs = Run.objects.filter(pk__in=[self.study.baseline_run_id, self.study.candidate_run_id])
        if runs.filter(worked_by=Run.WorkedBy.NOBODY).exists():
            return {"obstacle": "A published or imported run cannot be run again, so no change can be tried."}
        if not found["trials"]:
            return {"obstacle": "No case passes less often in the second run, so there is none to follow."}
        if not found["changes"]:
            same = "The runs have the same model, parameters, prompts, capabilities and tasks"
            return {"obstacle": f"{same}, so there is no change to try."}
        # The first round runs each case on two setups, and the last on three.
        return found | {"confirming": found["trials"] * 3 // 2}


def _has_or_seeks_cause(explanation: Study) -> bool:
    """Whether it has found a cause without being cut short, or may yet."""
    return explanation.is_active or bool(explanation.result and not explanation.result["exit_code"])


class OneComparison(_Explainable):
    @cached_property
    def sides(self) -> Sides:
        baseline, candidate = (read_packs(None, self.study.sides[name]["pack_runs"]) for name in SIDE_NAMES)
        return baseline, candidate

    def get(self, request: HttpRequest, comparison_id: str) -> HttpResponse:
        study = self.study
        if "format" in request.GET:
            return comparison_download(study, self.query(ReportFormat))
        if "brief" in request.GET:
            return self.show("studies/brief.html", **progress_context(study))
        context = progress_context(study) | self.resume_context() | self._explanation_context()
        context |= {
            "labels": [in_console_words(study.sides[name]["label"]) for name in SIDE_NAMES],
            "rules": list(settings_in_words(study.rules)),
            "steps": next_steps(study, can_resume=context["can_resume"]),
            "remedies": self._remedies() if context["can_resume"] else [],
        }
        if result := study.result:
            context |= {
                "sections": case_groups(result, self.sides),
                "figures": figures(result),
                "remarks": [in_console_words(remark) for remark in remarks(result)],
                "differences": self._changes(),
            }
        return self.show("studies/comparison.html", **context)

    def _explanation_context(self) -> Json:
        result, explanation = self.study.result, self.explanation
        is_answered = bool(explanation and _has_or_seeks_cause(explanation))
        has_fallen = result and result["can_explain"] and (is_worse_on_passes(result) or result["suspect"])
        can_explain = bool(has_fallen and not is_answered and self.actor.can("editor"))
        is_asked = "explain" in self.request.GET or self.typed.get("action") == "explain"
        return {
            "explanation": explanation,
            "is_answered": is_answered,
            "can_explain": can_explain,
            "figures_lead": result and result["verdict"] == "worse" and not is_worse_on_passes(result),
            "estimate": self.estimate() if can_explain and is_asked else None,
        }

    def _remedies(self) -> list[str]:
        """What to fix first, or the trials that are redone will end as they did."""
        runs = self.study.runs.filter(Q(errors__gt=0) | Q(skipped__gt=0)).defer("warnings")[:RUNS_READ]
        codes = dict.fromkeys(code for run in runs for code in error_codes(run))
        found = (remedy_for(code, Place.CONSOLE) for code in codes)
        return list(dict.fromkeys(filter(None, found)))

    def _changes(self) -> list[tuple[str, Json]]:
        """For each pack that both sides have."""
        baseline, candidate = self.sides
        return [
            (agent, shown_changes(changes_between(baseline[agent].pack_run, pack.pack_run), self.actor))
            for agent, pack in candidate.items()
            if agent in baseline
        ]


class OneExplanation(_Explainable):
    kind = Study.Kind.EXPLANATION

    def get(self, request: HttpRequest, explanation_id: str) -> HttpResponse:
        context = progress_context(self.study)
        if result := self.study.result:
            context["causes"] = [
                (_with_diffs(group), evidence_in_words(group[0])) for group in cause_groups(result)
            ]
            context |= {"changes": _with_diffs(result["changes"]), "remarks": remarks(result)}
        if not _has_or_seeks_cause(self.study):
            other = self.explanation
            if other and _has_or_seeks_cause(other):
                context["later"] = other
            elif self.actor.can("editor"):
                context |= {
                    "estimate": self.estimate(),
                    "compare_again": form_like(self.study, tolerance="10%"),
                }
        return self.show("studies/explanation.html", **context)
