"""A run's rubric beside its disagreements, where a draft is tried and saved."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.functional import cached_property
from pydantic import BaseModel, Field

from evals_app.models import Run
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.limits import MAX_CRITERIA
from evals_app.packs.pack import Rubric
from evals_app.pages.regrade import Regrade
from evals_app.pages.rubric_form import criterion_rows, typed_rubric, values_of
from evals_app.pages.rubric_results import earlier_drafts, run_results, try_results
from evals_app.rubric_drafts.answers import LabelledAnswer, has_unlabelled_answers, labelled_answers
from evals_app.rubric_drafts.comparison import pairs_in_run
from evals_app.rubric_drafts.queries import find_draft
from evals_app.rubric_drafts.run_rubrics import RunRubric, find_rubrics, of_scenario
from evals_app.rubric_drafts.saving import RubricChanged, RubricShared, as_written, is_same, save_rubric
from evals_app.rubric_drafts.tries import cancel_try, start_try
from evals_app.runs.lifecycle import find_run
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json, clip, counted
from harnesses_app.pages.base import Page

MOST_INPUTS_NAMED = 8


class RubricQuery(BaseModel):
    pack: str | None = None
    scenario: str | None = None
    draft: str | None = None
    # The one list of answers to show, and where in it to start.
    only: str = ""
    offset: int = Field(0, ge=0, le=10**9)


class RubricPage(Page):
    section = "runs"
    # Why a save was held back, if its sender has only to confirm it.
    _held_back: RubricChanged | RubricShared | None = None

    @cached_property
    def run(self) -> Run:
        return find_run(self.org_id, self.kwargs["run_id"])

    @cached_property
    def wanted(self) -> RubricQuery:
        return self.query(RubricQuery)

    @cached_property
    def draft(self) -> RubricDraft | None:
        draft = find_draft(self.org_id, self.wanted.draft) if self.wanted.draft else None
        if draft and draft.source.run_id != self.run.pk:
            raise NotFound("This run has no such draft of a rubric.")
        return draft

    @property
    def _scenario(self) -> str | None:
        return self.draft.scenario if self.draft else self.wanted.scenario

    def _rubrics(self) -> list[RunRubric]:
        agent_id = self.draft.source.pack.agent_id if self.draft else self.wanted.pack
        return find_rubrics(self.run, agent_id, self._scenario)

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        rubrics = self._rubrics()
        packs = list(self.run.pack_runs.values_list("pack__agent_id", flat=True))
        if not rubrics:
            return self.show("rubrics/none.html", run=self.run, packs=packs)
        answers = labelled_answers(rubrics)
        disagreements = [_disagreements(*each) for each in zip(rubrics, answers, strict=True)]
        if self._scenario:
            place = rubrics.index(of_scenario(rubrics, self._scenario))
        else:
            place = disagreements.index(max(disagreements))
        rubric = rubrics[place]
        chosen = {"pack": rubric.pack_run.pack.agent_id, "scenario": rubric.scenarios[0].id}
        return self.show(
            "rubrics/one.html",
            run=self.run,
            rubric=rubric,
            chosen=chosen,
            packs=packs,
            choices=[_choice(*each) for each in zip(rubrics, disagreements, strict=True)],
            address=self._address(**chosen),
            draft=self.draft,
            answer_count=len(answers[place]),
            has_unlabelled=has_unlabelled_answers(rubric),
            earlier=earlier_drafts(rubric, answers[place]),
            **self._form(rubric),
            **self._results(rubric, answers[place]),
            **self._next_step(rubric),
        )

    def _form(self, rubric: RunRubric) -> Json:
        shown, based_on = rubric.start, rubric.based_on
        if self.draft:
            shown = Rubric.model_validate(self.draft.rubric)
            if not _is_saved(rubric, shown):
                based_on = self.draft.based_on
        is_returned = self.typed.get("action") in ("try", "save", "save_for_all")
        values = dict(self.typed) if is_returned else values_of(shown) | {"based_on": based_on}
        if isinstance(self._held_back, RubricChanged):
            # Its sender now sees the pack's rubric, so a second save replaces that.
            values["based_on"] = rubric.based_on
        criteria = criterion_rows(values)
        return {
            "values": values,
            "criteria": criteria,
            "can_add": len(criteria) < MAX_CRITERIA,
            "cannot_fail": not (is_returned or shown.can_fail),
            "inputs_help": _inputs_help(rubric),
            "models": self.model_choices(),
            "has_changed": isinstance(self._held_back, RubricChanged),
            "shared": self._held_back if isinstance(self._held_back, RubricShared) else None,
        }

    def _results(self, rubric: RunRubric, answers: list[LabelledAnswer]) -> Json:
        tried = self.draft.run if self.draft else None
        if not (self.draft and tried):
            return run_results(rubric, answers, self.wanted.only, self.wanted.offset)
        if tried.is_active:
            return {"tried": tried, "waiting": WaitingReasons(self.org_id).of(tried)}
        return {"tried": tried} | try_results(
            rubric, self.draft, answers, self.wanted.only, self.wanted.offset
        )

    def _next_step(self, rubric: RunRubric) -> Json:
        """What follows once the pack has another rubric than the run."""
        in_pack = rubric.in_pack.rubric
        if in_pack is None:
            return {"is_saved": False}
        draft = Rubric.model_validate(self.draft.rubric) if self.draft else None
        is_saved = bool(draft and _is_saved(rubric, draft))
        if draft and is_saved and draft.model != rubric.judge and in_pack.model == rubric.rubric.model:
            # The run was given a judge in place of the one that its rubric names. A plain regrade would keep it.
            return {"is_saved": True, "needs_regrade": True, "regrade_judge": draft.model}
        if in_pack == rubric.rubric:
            return {"is_saved": is_saved}
        version = rubric.pack_run.pack.current_id
        regrades = self.run.regrades.filter(purpose=Run.Purpose.REGRADE, pack_runs__version=version)
        latest = regrades.exclude(status=Run.Status.CANCELLED).order_by("created_at").last()
        return {"is_saved": is_saved, "needs_regrade": True, "regrade": latest}

    def do_try(self, run_id: str) -> HttpResponse:
        rubric = self._rubric_of_form()
        wanted = typed_rubric(self.typed, rubric.start)
        draft, _ = start_try(self.actor, rubric, wanted, self.typed.get("based_on", "")[:32])
        return self.done(to=self._address(draft=draft.pk))

    def do_cancel(self, run_id: str) -> HttpResponse:
        if self.draft:
            cancel_try(self.draft)
        return self.done()

    def do_save(self, run_id: str, *, may_change_others: bool = False) -> HttpResponse:
        rubric, based_on = self._rubric_of_form(), self.typed.get("based_on", "")
        wanted = typed_rubric(self.typed, rubric.start)
        if _is_saved(rubric, wanted) and not self.draft:
            raise UserError("The pack has just this rubric already, so there is nothing to save.")
        try:
            saved = save_rubric(self.actor, rubric, wanted, based_on, may_change_others=may_change_others)
        except (RubricChanged, RubricShared) as error:
            self._held_back = error
            return self.get(self.request, run_id)
        message = "The pack has this rubric already."
        if saved.files:
            message = f"Saved to {clip(', '.join(saved.files), 200)}."
        if saved.detached_files:
            names = clip(", ".join(saved.detached_files), 120)
            message += f" The text is now in the pack itself, because {names} lies outside it and cannot be changed here."
        return self.done(message, to=self._address(draft=saved.draft.pk))

    def do_save_for_all(self, run_id: str) -> HttpResponse:
        return self.do_save(run_id, may_change_others=True)

    def _rubric_of_form(self) -> RunRubric:
        """A form's address always names its scenario or its draft."""
        rubrics = self._rubrics()
        if not rubrics or not (self._scenario or len(rubrics) == 1):
            raise UserError("Open the page again, and choose a rubric.")
        return of_scenario(rubrics, self._scenario) if self._scenario else rubrics[0]

    def _address(self, **query: str) -> str:
        return f"/runs/{self.run.pk}/rubric?{urlencode(query)}"


def _is_saved(rubric: RunRubric, draft: Rubric) -> bool:
    return rubric.in_pack.rubric is not None and is_same(as_written(rubric, draft), rubric.in_pack.rubric)


def _inputs_help(rubric: RunRubric) -> str:
    case = rubric.frozen.pack.cases_of(rubric.scenarios[0])[0]
    inputs = [f"{{{name}}}" for name in case.inputs if name != "topic"][:MOST_INPUTS_NAMED]
    if not inputs:
        return ""
    return f"Each case fills in its inputs: {clip(', '.join(inputs), 200)}."


def _disagreements(rubric: RunRubric, answers: list[LabelledAnswer]) -> int:
    return sum(pair.is_disagreement for pair in pairs_in_run(rubric.rubric, answers))


def _choice(rubric: RunRubric, disagreements: int) -> tuple[str, str]:
    first, *others = rubric.scenario_ids
    more = f" and {len(others):,} more" if others else ""
    return first, f"{clip(first, 60)}{more} ({counted(disagreements, 'disagreement')})"


urlpatterns = [
    path("runs/<str:run_id>/rubric", RubricPage.as_view()),
    path("runs/<str:run_id>/regrade", Regrade.as_view()),
]
