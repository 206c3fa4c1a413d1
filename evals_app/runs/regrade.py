"""Applying a pack's current checks to the answers of an earlier run, as a new run."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from django.db import transaction

from evals_app.grading.findings import Findings, Judgement
from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Trial, TrialDetail
from evals_app.models.bulk import update_rows
from evals_app.packs.pack import Case, Pack, Task
from evals_app.preflight.embedding_models import choose_embedding_models
from evals_app.preflight.plan import PlannedPack, RunPlan, choose_judges
from evals_app.preflight.selection import select_cases
from evals_app.runs.create import create_run
from evals_app.runs.frozen import read_frozen_pack, read_servers
from evals_app.runs.lifecycle import make_ready, refuse_history
from evals_app.runs.results import WHOLE_TRIALS_AT_ONCE, read_results, write_details
from evals_app.runs.store import recount
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Answer
from evals_app.trials.snapshot import GRADING_VERSION, RunOptions, Snapshot
from evals_app.trials.step import task_digest
from evals_app.trials.submissions import submissions_of
from harnesses_app.lib.errors import UserError
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile

_NOT_GRADED = {
    "no_credentials": "the agent had no credentials in the earlier run",
    "no_answer": "the earlier run has no answer for this case",
    "task_changed": "its task or fixtures have changed since it was answered. Run it again",
}


def create_regrade(source: Run, current: Mapping[str, Pack], options: RunOptions) -> Run:
    """A new run that grades the answers of `source`. `current` has each of its packs as it is now, by agent id."""
    refuse_history(source)
    if not TrialDetail.objects.filter(trial__run=source).exclude(answer="").exists():
        raise UserError(f"{source.pk} has no stored answers to regrade.")
    registry, plan = Registry(source.org_id), RunPlan(source.org_id, options)
    earlier = list(source.pack_runs.select_related("pack"))
    packs = [current[pack_run.pack.agent_id] for pack_run in earlier]
    for pack_run, pack, cases in zip(earlier, packs, select_cases(packs, options), strict=True):
        snapshot = Snapshot.model_validate(pack_run.snapshot)
        model = snapshot.model
        agent = AgentProfile(
            layer=snapshot.layers[-1], provider=model.provider, base_url=model.base_url, api=model.api
        )
        embedding_models = choose_embedding_models(registry, agent, cases)
        snapshot = snapshot.model_copy(update={"embedding_models": embedding_models})
        judges = choose_judges(plan, registry, agent, model, cases)
        plan.packs.append(
            PlannedPack(
                pack,
                snapshot.model_copy(update={"judges": judges, "grading_version": GRADING_VERSION}),
                cases,
                read_servers(pack_run),
            )
        )
    with transaction.atomic():
        # The limit on trials waits until it is known which have an answer to grade.
        unlimited = replace(plan, options=options.model_copy(update={"max_trials": None}))
        run = create_run(unlimited, Run.WorkedBy.CLI, purpose=Run.Purpose.REGRADE, regrade_of=source)
        for old, new, planned in zip(earlier, run.pack_runs.all(), plan.packs, strict=True):
            _copy_answers(old, new, planned)
        recount(run)
        run.options["max_trials"] = options.max_trials
        make_ready(run)
    return run


def _copy_answers(old: PackRun, new: PackRun, planned: PlannedPack) -> None:
    """Give each trial of the new pack run its stored answer, or else skip it with the reason."""
    cases = {case.name: case for _, case in planned.cases}
    then = read_frozen_pack(old, old.run.options)
    now = FrozenPack(planned.pack, planned.snapshot, then.options)
    trials = {(case, repeat): pk for pk, case, repeat in new.trials.values_list("pk", "case", "repeat")}
    skip_codes = dict.fromkeys(trials.values(), "no_answer")
    for key in old.trials.filter(error_code="no_credentials").values_list("case", "repeat"):
        if key in trials:
            skip_codes[trials[key]] = "no_credentials"
    stored = read_results(old.trials.all())
    while batch := list(islice(stored, WHOLE_TRIALS_AT_ONCE)):
        copies = []
        for result in batch:
            claim, answer = result.claim, result.answer
            pk = trials.get((claim.case, claim.repeat))
            if pk is None or not _is_whole(answer, cases[claim.case]):
                continue
            case = cases[claim.case]
            task = case.task()
            if answer.task_digest != task_digest(task, now.agent_inputs(case)):
                skip_codes[pk] = "task_changed"
                continue
            del skip_codes[pk]
            kept = _still_true(result.findings.scored_criteria, answer, claim.case, task, then, now)
            judgement = Judgement(criteria=kept) if kept else None
            copies.append((pk, answer, Findings(judgement=judgement, warnings=answer.warnings)))
        write_details(copies)
    update_rows(Trial, ("is_answered",), ((True, pk) for pk in trials.values() if pk not in skip_codes))
    skips = ((Outcome.SKIP, code, _NOT_GRADED[code], pk) for pk, code in skip_codes.items())
    update_rows(Trial, ("outcome", "error_code", "reason"), skips)


def _is_whole(answer: Answer, case: Case) -> bool:
    """Whether all that the checks and the judge would read of this answer is still stored."""
    was_pruned = (case.scenario.turns or case.scenario.user) and not answer.events
    return answer.stop is not None and not answer.is_masked and not was_pruned


def _still_true(
    judgements: dict[str, Judgement], answer: Answer, name: str, task: Task, then: FrozenPack, now: FrozenPack
) -> dict[str, Judgement]:
    """The earlier judgements for which the same judge would see just the same, by their criteria's present names."""
    old_case, case = then.case(name), now.case(name)
    old_rubric, rubric = old_case.scenario.rubric, case.scenario.rubric
    if not (judgements and old_rubric and rubric):
        return {}
    old_judge, judge = then.snapshot.judge(old_rubric), now.snapshot.judges.get(rubric.model or "")
    identity = {"provider", "name", "parameters", "base_url", "api"}
    if judge is None or judge.model_dump(include=identity) != old_judge.model_dump(include=identity):
        return {}
    seen = submissions_of(then, old_case, old_case.task(), answer)
    by_submission = {seen[criterion]: judgement for criterion, judgement in judgements.items()}
    wanted = submissions_of(now, case, task, answer)
    return {criterion: by_submission[each] for criterion, each in wanted.items() if each in by_submission}
