"""Applying a pack's current checks to the answers of an earlier run, as a new run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Max

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Trial, TrialDetail
from evals_app.models.bulk import update_rows
from evals_app.packs.pack import Case, Pack
from evals_app.preflight.embedding_models import choose_embedding_models
from evals_app.preflight.images import check_images_are_seen
from evals_app.preflight.plan import PlannedPack, RunPlan, choose_judges
from evals_app.preflight.selection import select_cases
from evals_app.runs.create import create_run
from evals_app.runs.frozen import read_frozen_pack, read_servers
from evals_app.runs.kept_verdicts import KeptVerdicts
from evals_app.runs.lifecycle import make_ready, refuse_history, settle
from evals_app.runs.results import read_results
from evals_app.runs.store import recount
from evals_app.runs.stored_answers import Copy, store_answers, without_trial_limit
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.snapshot import GRADING_VERSION, RunOptions, Snapshot
from evals_app.trials.stored_judgements import is_whole
from harnesses_app.lib.errors import UserError
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.providers.choice import ModelChoice

_NOT_GRADED = {
    "no_credentials": "the agent had no credentials in the earlier run",
    "no_answer": "the earlier run has no answer for this case",
    "task_changed": "its task or fixtures have changed since it was answered. Run it again",
}


def create_regrade(source: Run, current: Mapping[str, Pack], options: RunOptions) -> Run:
    """A new run that grades the answers of `source`, for a command to work.

    `current` has each of its packs as it is now, by agent id.
    """
    return store_regrade(
        source, plan_regrade(source, current, options, Registry(source.org_id)), Run.WorkedBy.CLI
    )


def plan_regrade(
    source: Run,
    current: Mapping[str, Pack],
    options: RunOptions,
    registry: Registry,
    *,
    is_judge_inherited: bool = False,
) -> RunPlan:
    """With `is_judge_inherited`, a model that a rubric has named since wins over the judge that `source` was given."""
    refuse_history(source)
    if not TrialDetail.objects.filter(trial__run=source).exclude(answer="").exists():
        raise UserError(f"{source.pk} has no stored answers to regrade.")
    plan = RunPlan(source.org_id, options)
    earlier = list(source.pack_runs.select_related("pack"))
    packs = [current[pack_run.pack.agent_id] for pack_run in earlier]
    for pack_run, pack, chosen in zip(earlier, packs, select_cases(packs, options), strict=True):
        cases = _among_those_run(chosen, pack_run) if options.only_failed or options.cases else chosen
        snapshot = Snapshot.model_validate(pack_run.snapshot)
        plan.packs.append(
            PlannedPack(
                pack,
                grading_snapshot(plan, registry, snapshot, cases, is_judge_inherited=is_judge_inherited),
                cases,
                read_servers(pack_run),
                # A comparison with a tolerance gives some cases more trials than others.
                dict(pack_run.trials.values_list("case").annotate(Max("repeat"))),
            )
        )
    return plan


def grading_snapshot(
    plan: RunPlan,
    registry: Registry,
    then: Snapshot,
    cases: list[tuple[int, Case]],
    *,
    is_judge_inherited: bool = False,
) -> Snapshot:
    """The earlier run's agent, with the judges and embedding models that these cases call for."""
    model = then.model
    agent = AgentProfile(
        layer=then.layers[-1], provider=model.provider, base_url=model.base_url, api=model.api
    )
    judges: dict[str, ModelChoice] = {}
    by_written_model = {
        case.scenario.rubric.model or "": (at, case) for at, case in cases if case.scenario.rubric
    }
    for written, case in by_written_model.items():
        named = plan.options.judge_model
        if named and is_judge_inherited and written:
            named = then.judges[written].label if written in then.judges else None
        # The copy shares the plan's list of warnings.
        own_plan = replace(plan, options=plan.options.model_copy(update={"judge_model": named}))
        judges |= choose_judges(own_plan, registry, agent, model, [case])
    embedding_models = choose_embedding_models(registry, agent, cases)
    snapshot = then.model_copy(
        update={"judges": judges, "embedding_models": embedding_models, "grading_version": GRADING_VERSION}
    )
    check_images_are_seen(snapshot, plan.options, cases)
    return snapshot


@transaction.atomic
def store_regrade(source: Run, plan: RunPlan, worked_by: Run.WorkedBy, **fields: Any) -> Run:
    """One transaction, so that no worker sees a trial before it has its answer."""
    run = create_run(
        without_trial_limit(plan), worked_by, purpose=Run.Purpose.REGRADE, regrade_of=source, **fields
    )
    for old, new, planned in zip(source.pack_runs.all(), run.pack_runs.all(), plan.packs, strict=True):
        _copy_answers(old, new, planned)
    recount(run)
    run.options["max_trials"] = plan.options.max_trials
    make_ready(run)
    if worked_by == Run.WorkedBy.WORKERS:
        # If every trial was skipped, no worker would take the run up.
        settle(run)
    return run


def _among_those_run(cases: list[tuple[int, Case]], pack_run: PackRun) -> list[tuple[int, Case]]:
    """For a run that chose only earlier failures, or a list of cases."""
    names = set(pack_run.trials.values_list("case", flat=True))
    if kept := [(position, case) for position, case in cases if case.name in names]:
        return kept
    raise UserError(
        f"The pack of {pack_run.pack.agent_id} no longer has any case that {pack_run.run_id} ran."
    )


def _copy_answers(old: PackRun, new: PackRun, planned: PlannedPack) -> None:
    """Give each trial of the new pack run its stored answer, or else skip it with the reason."""
    cases = {case.name: case for _, case in planned.cases}
    then = read_frozen_pack(old, old.run.options)
    now = FrozenPack(planned.pack, planned.snapshot, then.options)
    verdicts = KeptVerdicts(old, then, now)
    trials = {(case, repeat): pk for pk, case, repeat in new.trials.values_list("pk", "case", "repeat")}
    skip_codes = dict.fromkeys(trials.values(), "no_answer")
    for key in old.trials.filter(error_code="no_credentials").values_list("case", "repeat"):
        if key in trials:
            skip_codes[trials[key]] = "no_credentials"

    def copies() -> Iterator[Copy]:
        for result in read_results(old.trials.all()):
            claim, answer = result.claim, result.answer
            pk = trials.get((claim.case, claim.repeat))
            if pk is None or not is_whole(answer, cases[claim.case]):
                continue
            case = cases[claim.case]
            if answer.task_digest != now.task_digest(case):
                skip_codes[pk] = "task_changed"
                continue
            del skip_codes[pk]
            yield pk, answer, verdicts.on(result, case)

    store_answers(copies())
    # The answers, and the judgements that were kept, came from where the earlier run's calls went.
    PackRun.objects.filter(pk=new.pk).update(endpoints=old.endpoints)
    skips = ((Outcome.SKIP, code, _NOT_GRADED[code], pk) for pk, code in skip_codes.items())
    update_rows(Trial, ("outcome", "error_code", "reason"), skips)
