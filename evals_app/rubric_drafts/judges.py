"""Choosing the judge of a draft, by the rules for starting a run."""

from evals_app.packs.pack import Pack, Rubric
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.rubric_drafts.run_rubrics import RunRubric
from evals_app.runs.admission import GuardedRegistry
from evals_app.runs.regrade import grading_snapshot
from evals_app.runs.regrade_requests import admit_judge, grading_options
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json

# A try takes every answer once, and goes on after a failure.
_OPTIONS_OF_A_TRY: Json = {
    "scenarios": [],
    "tags": [],
    "cases": None,
    "repeat": 1,
    "fail_fast": False,
    "allow_skips": False,
    "record_stats": False,
    "reuse": None,
    "only_failed": None,
}


def admit_draft(actor: Actor, rubric: RunRubric, draft: Rubric) -> Rubric:
    """The draft, if the caller may use its judge. A model that was given by its id gets its name."""
    if not draft.model:
        raise UserError("This run had no judge. Name one, as provider/name.", field="judge_model")
    if draft.model == rubric.start.model:
        return draft
    return draft.model_copy(update={"model": admit_judge(actor, _registry(actor, rubric), draft.model)})


def judged_plan(actor: Actor, rubric: RunRubric, pack: Pack, draft: Rubric) -> RunPlan:
    """A plan to grade all the cases of `pack` with the draft's judge."""
    is_inherited = draft.model == rubric.judge
    named = {} if is_inherited else {"judge_model": draft.model}
    plan = RunPlan(actor.org_id, grading_options(rubric.run).model_copy(update=_OPTIONS_OF_A_TRY | named))
    cases = list(enumerate(pack.cases()))
    snapshot = grading_snapshot(
        plan, _registry(actor, rubric), rubric.frozen.snapshot, cases, is_judge_inherited=is_inherited
    )
    plan.packs.append(PlannedPack(pack, snapshot, cases))
    return plan


def _registry(actor: Actor, rubric: RunRubric) -> GuardedRegistry:
    registry = GuardedRegistry(actor)
    if not rubric.run.is_history:
        registry.trust_models_run(rubric.frozen.snapshot)
    if rubric.in_pack.rubric:
        registry.trust_models_of(rubric.pack_run.pack, rubric.current_pack)
    return registry
