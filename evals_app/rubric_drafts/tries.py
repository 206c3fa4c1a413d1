"""Trying a draft rubric on labelled answers. A try is a run that the workers grade as they grade a regrade."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.db import transaction
from pydantic import BaseModel

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Trial
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Pack, Rubric, Scenario
from evals_app.packs.scenarios.written import placeholders_in
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.rubric_drafts.answers import LabelledAnswer, labelled_answers
from evals_app.rubric_drafts.judges import admit_draft, judged_plan
from evals_app.rubric_drafts.run_rubrics import RunRubric
from evals_app.runs.create import create_run
from evals_app.runs.kept_verdicts import KeptVerdicts
from evals_app.runs.lifecycle import cancel_run, refuse_health_check, refuse_history, settle
from evals_app.runs.results import read_results
from evals_app.runs.start import once
from evals_app.runs.store import recount
from evals_app.runs.stored_answers import Copy, store_answers
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.stand_ins import text_keys
from evals_app.trials.stored_judgements import is_whole
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json

MAX_ANSWERS_TRIED = 1000
_NOT_WHOLE = "the judge cannot see this answer as it was, because it has been pruned or had a secret masked"


class _TryOf(BaseModel):
    """What an Idempotency-Key is bound to."""

    pack_run: int
    scenario: str
    draft: Rubric


def start_try(
    actor: Actor, rubric: RunRubric, draft: Rubric, based_on: str = "", key: str = ""
) -> tuple[RubricDraft, bool]:
    """Returns the draft, and whether it is new: a request with a `key` that was seen before starts nothing."""
    refuse_history(rubric.run)
    refuse_health_check(rubric.run, "tried with another rubric")
    draft = admit_draft(actor, rubric, draft)

    def start(request_fields: Json) -> Run:
        answers, plan = _plan(actor, rubric, draft)
        (planned,) = plan.packs
        with transaction.atomic():
            run = create_run(
                plan,
                Run.WorkedBy.WORKERS,
                purpose=Run.Purpose.RUBRIC,
                created_by=actor.name,
                **request_fields,
            )
            RubricDraft.objects.create(
                org_id=actor.org_id,
                source=rubric.pack_run,
                scenario=rubric.scenarios[0].id,
                rubric=draft.model_dump(),
                based_on=based_on or rubric.based_on,
                judge_key=planned.snapshot.judge_key(planned.pack.scenarios[0]),
                run=run,
                answer_keys=_copy_answers(rubric, answers, run.pack_runs.get(), plan),
                created_by=actor.name,
            )
            recount(run)
            # If every answer was skipped, no worker would take the run up.
            settle(run)
        return run

    request = _TryOf(pack_run=rubric.pack_run.pk, scenario=rubric.scenarios[0].id, draft=draft)
    run, is_new = once(Run, actor, key, request, start)
    return RubricDraft.objects.get(run=run), is_new


def cancel_try(draft: RubricDraft) -> None:
    if draft.run_id:
        cancel_run(draft.run_id)


def _plan(actor: Actor, rubric: RunRubric, draft: Rubric) -> tuple[list[LabelledAnswer], RunPlan]:
    (labelled,) = labelled_answers([rubric])
    if not labelled:
        raise UserError("None of the answers that this rubric judges has a label yet. Review some first.")
    answers = sorted(labelled, key=lambda answer: answer.first_labelled_at)[-MAX_ANSWERS_TRIED:]
    plan = judged_plan(actor, rubric, _pack_for(rubric, draft, answers), draft)
    if not plan.options.use_judge:
        raise UserError(
            "The judge is switched off on this server, so no rubric can be tried. Ask its operator."
        )
    (planned,) = plan.packs
    is_same = planned.snapshot.judge_key(planned.pack.scenarios[0]) == rubric.judge_key
    if is_same and all(answer.verdicts for answer in answers):
        raise UserError("The run was judged by just this rubric and judge. Change one of them, then try it.")
    repeats: dict[str, int] = defaultdict(int)
    for answer in answers:
        repeats[answer.case.name] += 1
    plan.packs[0] = replace(planned, repeats=repeats)
    if len(answers) < len(labelled):
        plan.warn(f"Only the {MAX_ANSWERS_TRIED:,} answers that were labelled last are tried.")
    _warn_about_placeholders(plan, planned, draft)
    _warn_about_references(plan, rubric, answers)
    return answers, plan


def _pack_for(rubric: RunRubric, draft: Rubric, answers: Sequence[LabelledAnswer]) -> Pack:
    """The run's pack, with only the labelled cases, and with the draft as their only check."""
    labels = {(answer.case.scenario.id, answer.case.variant.label) for answer in answers}
    ids = {name for name, _ in labels}
    # Under the name that the run knew its judge by, so that the same judge is chosen in the same way.
    draft = draft.model_copy(update={"model": rubric.rubric.model})
    scenarios = []
    for scenario in rubric.scenarios:
        if scenario.id in ids:
            variants = [
                replace(each, assertions=[])
                for each in scenario.variants
                if (scenario.id, each.label) in labels
            ]
            kept = {name: getattr(scenario, name) for name in Scenario.model_fields}
            scenarios.append(Scenario(**kept | {"assertions": [], "rubric": draft, "variants": variants}))
    keys = {key for scenario in scenarios for key in scenario.fixture_keys}
    for answer in answers:
        task = answer.case.task()
        keys.update(text_keys(task), (file.key for file in task.workspace))
    pack = rubric.frozen.pack
    texts = {key: text for key, text in pack.texts.items() if key in keys}
    return pack.model_copy(update={"scenarios": scenarios, "texts": texts, "min_pack_pass_rate": None})


def _warn_about_placeholders(plan: RunPlan, planned: PlannedPack, draft: Rubric) -> None:
    for name in sorted({name for call in draft.calls for name in placeholders_in(call.text)}):
        lacking = next((case for _, case in planned.cases if name not in case.inputs), None)
        if lacking and name.isidentifier():
            plan.warn(f"{{{name}}} matches no input of {lacking.name}, so the judge reads it as it is.")


def _warn_about_references(plan: RunPlan, rubric: RunRubric, answers: Sequence[LabelledAnswer]) -> None:
    """A regrade would show the judge the pack's references, and might then differ from the try."""
    cases = (case for scenario in rubric.in_pack.scenarios for case in rubric.current_pack.cases_of(scenario))
    now = {case.name: case for case in cases}
    for then in (answer.case for answer in answers):
        if then.name in now and now[then.name].reference != then.reference:
            plan.warn(
                f"The reference of {then.name} has changed since the run, and this try has the old one. "
                "To use the new one, regrade the run and try the draft there."
            )
            return


def _copy_answers(
    rubric: RunRubric, answers: Sequence[LabelledAnswer], new: PackRun, plan: RunPlan
) -> list[str]:
    """Give each of the try's trials an answer. Returns their keys, in the order of the trials."""
    (planned,) = plan.packs
    now = FrozenPack(planned.pack, planned.snapshot, plan.options)
    verdicts = KeptVerdicts(rubric.pack_run, rubric.frozen, now)
    waiting: dict[str, list[LabelledAnswer]] = defaultdict(list)
    for answer in answers:
        waiting[answer.case.name].append(answer)
    pairs = [(waiting[case].pop(), pk) for pk, case in new.trials.order_by("pk").values_list("pk", "case")]
    targets = {answer.trial: pk for answer, pk in pairs}

    def copies() -> Iterator[Copy]:
        for result in read_results(Trial.objects.filter(pk__in=targets)):
            case = now.case(result.claim.case)
            if is_whole(result.answer, case):
                yield targets[result.claim.trial], result.answer, verdicts.on(result, case)

    store_answers(copies())
    new.trials.filter(is_answered=False).update(
        outcome=Outcome.SKIP, error_code="no_answer", reason=_NOT_WHOLE
    )
    return [answer.key for answer, _ in pairs]
