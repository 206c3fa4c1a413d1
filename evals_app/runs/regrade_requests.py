"""A regrade on the workers, with the console's packs, for someone who may not be the operator."""

from pydantic import ConfigDict, Field

from evals_app.models import Run
from evals_app.packs.fields import ModelName
from evals_app.preflight.plan import RunPlan, with_environment
from evals_app.runs.admission import GuardedRegistry
from evals_app.runs.lifecycle import refuse_active, refuse_health_check, refuse_history
from evals_app.runs.regrade import plan_regrade, store_regrade
from evals_app.runs.regrade_changes import NOTHING_CHANGED, regrade_changes
from evals_app.runs.start import once
from evals_app.stored_packs.versions import runnable_content
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json


class RegradeRequest(Input):
    model_config = ConfigDict(extra="forbid")

    judge_model: ModelName | None = Field(
        None, description="Judges in place of the run's and the rubrics' own."
    )
    dry_run: bool = Field(False, description="Start nothing, and answer with what has changed since the run.")


class _RegradeOf(RegradeRequest):
    """What an Idempotency-Key is bound to."""

    run_id: str


def start_regrade(actor: Actor, source: Run, request: RegradeRequest, key: str = "") -> tuple[Run, bool]:
    """Returns the run, and whether it is new: a request with a `key` that was seen before starts nothing."""

    def start(request_fields: Json) -> Run:
        plan = admit_regrade(actor, source, request)
        if regrade_changes(source, plan).is_empty:
            plan.warn(NOTHING_CHANGED)
        return store_regrade(source, plan, Run.WorkedBy.WORKERS, created_by=actor.name, **request_fields)

    return once(Run, actor, key, _RegradeOf(run_id=source.pk, **request.model_dump()), start)


def admit_regrade(actor: Actor, source: Run, request: RegradeRequest) -> RunPlan:
    refuse_history(source)
    refuse_health_check(source, "regraded")
    refuse_active(source, "regraded")
    registry, current = GuardedRegistry(actor), {}
    for pack_run in source.pack_runs.select_related("pack__current"):
        stored = pack_run.pack
        current[stored.agent_id] = runnable_content(stored)
        registry.trust_models_of(stored, current[stored.agent_id])
        registry.trust_models_run(Snapshot.model_validate(pack_run.snapshot))
    options = grading_options(source)
    if request.judge_model:
        options = options.model_copy(
            update={"judge_model": admit_judge(actor, registry, request.judge_model)}
        )
    return plan_regrade(source, current, options, registry, is_judge_inherited=not request.judge_model)


def grading_options(source: Run) -> RunOptions:
    """The run's options, with the judge on and without its limits.

    Its default judge stays, since this server may lack the variable that the run was started with.
    """
    renewed = {"use_judge": True, "max_trials": None, "max_cost": None}
    return with_environment(RunOptions.model_validate(source.options | renewed))


def admit_judge(actor: Actor, registry: GuardedRegistry, name: str) -> str:
    """The model as provider/name. A refusal names the field that it was typed in."""
    try:
        label = registry.parse(name).label
    except UserError as error:
        raise UserError(str(error), field="judge_model") from None
    return label if label in registry.trusted else registry.label_for(actor, label, "judge_model")
