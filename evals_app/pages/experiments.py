"""Experiments: the list with its form, and each one's table, plot and grid of cases."""

from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse

from evals_app.models import Run, Study, Trial
from evals_app.models.runs import trial_id, trial_number
from evals_app.pages.arm_plot import arm_tone, plot_arms
from evals_app.pages.run_form import RunFormPage
from evals_app.pages.study_page import StudyPage
from evals_app.reports.downloads import ExperimentFormat, experiment_download
from evals_app.reports.estimates import estimate_lines
from evals_app.reports.experiments import footnote, remarks, score_names, standings
from evals_app.reports.prices import price
from evals_app.runs.queries import Cursor
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.experiment_start import admit_experiment, start_experiment
from evals_app.studies.experiments.progress import arms_with_runs
from evals_app.studies.experiments.requests import ExperimentRequest
from evals_app.studies.queries import list_studies
from evals_app.studies.rounds import progress_of
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import lines_of
from harnesses_app.pages.console_words import in_console_words
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.remedies import Place

CASES_A_PAGE = 20
ANSWER_CHARACTERS = 1500
NAMES_SUGGESTED = 4
SHORT_LABEL_CHARACTERS = 26
# The word whose tone each standing takes.
_BADGES = {"best": "pass", "recommended": "pass", "worse": "worse", "errors": "error", "not ranked": "skip"}


class Experiments(RunFormPage):
    section = "experiments"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self._list(request.GET.dict())

    def do_start(self) -> HttpResponse:
        study = start_experiment(
            self.actor, admit_experiment(self.actor, self._wanted()), Run.WorkedBy.WORKERS
        )
        return self.done(to=f"/experiments/{study.pk}")

    def do_estimate(self) -> HttpResponse:
        estimate = admit_experiment(self.actor, self._wanted()).estimate()
        return self._list(
            self.typed, estimate=[*estimate_lines(estimate), *map(in_console_words, estimate["warnings"])]
        )

    def _wanted(self) -> ExperimentRequest:
        pack = self.typed.get("pack", "").strip()
        given: Json = {"pack": pack} if pack else {}
        given |= {name: lines_of(self.typed.get(name, "")) for name in ("models", "harnesses", "arms")}
        return parse(ExperimentRequest, self.run_fields() | given)

    def _list(self, values: Json, estimate: list[str] | None = None) -> HttpResponse:
        choices = self.run_choices()
        return self.show(
            "experiments/list.html",
            page=list_studies(self.org_id, Study.Kind.EXPERIMENT, self.query(Cursor)),
            packs=list(all_packs(self.org_id).values_list("agent_id", flat=True)),
            values=values,
            estimate=estimate,
            models=choices["models"],
            models_help=_one_a_line(choices["models"] or [EXAMPLE_MODEL]),
            harnesses_help=_one_a_line(choices["harnesses"] or ["base"]),
        )


def _one_a_line(names: list[str]) -> str:
    return f"One a line, such as {', '.join(clip(name, 40) for name in names[:NAMES_SUGGESTED])}."


class OneExperiment(StudyPage):
    section = "experiments"
    kind = Study.Kind.EXPERIMENT

    def get(self, request: HttpRequest, experiment_id: str) -> HttpResponse:
        if "format" in request.GET:
            return experiment_download(self.study, self.query(ExperimentFormat))
        context = self._findings(self.study.result) if self.study.result else self._progress()
        return self.show("experiments/one.html", study=self.study, **context, **self.resume_context())

    def _progress(self) -> Json:
        done, total = progress_of(self.study)
        waiting = WaitingReasons(self.org_id).of(self.study)
        return {"done": done, "total": total, "waiting": waiting, "runs": arms_with_runs(self.study)}

    def _findings(self, result: Json) -> Json:
        scores = score_names(result)
        arms = [
            arm
            | {
                "tone": arm_tone(arm),
                "short_label": _without_middle(arm["label"]),
                "badges": [(_BADGES[word], word) for word in standings(arm)],
                "price": price(arm["cost_of_100_usd"]),
                "score_cells": [arm["scores"].get(name) for name in scores],
            }
            for arm in result["arms"]
        ]
        wanted = self.query(Offset)
        cases = [case for case in result["cases"] if wanted.search.casefold() in case["name"].casefold()]
        page = page_at(cases, wanted.offset, CASES_A_PAGE)
        return {
            "arms": arms,
            "scores": scores,
            "remarks": [in_console_words(remark) for remark in remarks(result, Place.CONSOLE)],
            "footnote": footnote(result),
            "plot": plot_arms(result["arms"]),
            "disagreements": sum(bool(case["spread"]) for case in result["cases"]),
            "page": page,
            "cases": self._with_answers(page.rows, arms),
            "values": {"search": wanted.search},
        }

    def _with_answers(self, cases: list[Json], arms: list[Json]) -> list[Json]:
        """Only this page's answers are read, in one query."""
        ids = [cell["trial_id"] for case in cases for cell in case["arms"] if cell["trial_id"]]
        rows = Trial.objects.filter(pk__in=[trial_number(each) for each in ids]).values_list(
            "pk", "outcome", "reason", Substr("detail__answer", 1, ANSWER_CHARACTERS + 1)
        )
        examples = {
            trial_id(pk): {
                "outcome": outcome,
                "reason": reason,
                "answer": clip(answer or "", ANSWER_CHARACTERS),
            }
            for pk, outcome, reason, answer in rows
        }
        shown = []
        for case in cases:
            cells = [
                cell | _cell_looks(cell) | {"arm": arm, "example": examples.get(cell["trial_id"])}
                for cell, arm in zip(case["arms"], arms, strict=True)
            ]
            shown.append(case | {"cells": cells})
        return shown


def _without_middle(label: str) -> str:
    """Long labels often start alike, and end with the harness that tells them apart."""
    half = SHORT_LABEL_CHARACTERS // 2
    return label if len(label) <= SHORT_LABEL_CHARACTERS else f"{label[: half - 1]}…{label[-half:]}"


def _cell_looks(cell: Json) -> Json:
    """A cell's tone, its sign, and the same in words."""
    passes, trials = cell["passes"], cell["trials"]
    if not trials:
        if cell["errors"]:
            return {"tone": "odd", "sign": "!", "words": "error"}
        return {"tone": "plain", "sign": "-", "words": "not run"}
    words = f"{passes} of {trials} passed" + (f", {cell['errors']} not graded" if cell["errors"] else "")
    if passes == trials and not cell["errors"]:
        return {"tone": "good", "sign": "✓", "words": words}
    if not passes:
        return {"tone": "bad", "sign": "✕", "words": words}
    return {"tone": "odd" if passes == trials else "warn", "sign": f"{passes}/{trials}", "words": words}
