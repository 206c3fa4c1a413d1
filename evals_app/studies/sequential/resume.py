"""Going on with a comparison that was killed, cancelled, or stopped by its budget or by errors."""

import time

from django.db import transaction
from pydantic import ConfigDict, Field

from evals_app.models import Run, Study
from evals_app.preflight.plan import RunPlan, check_prices
from evals_app.runs.growing import reopen_growing
from evals_app.runs.lifecycle import free_lapsed_leases
from evals_app.studies.ending import STOPPED
from evals_app.studies.sequential.evidence import MOST_TRIALS, Budget, Evidence, has_tolerance, read_evidence
from evals_app.studies.sequential.steps import lock_runs, step, stop
from evals_app.studies.sides import SIDE_NAMES, read_packs
from evals_app.trials.snapshot import RunOptions
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import Conflict, NotFound
from harnesses_app.worker.wakeups import RUN_TASK, wake


class ResumeRequest(Input):
    """With neither limit it has what was left of its budget, or the same budget again if that ran out."""

    model_config = ConfigDict(extra="forbid")

    max_trials: int | None = Field(None, ge=2, le=10**9, description="How many more trials it may run.")
    max_cost: float | None = Field(None, gt=0, le=1e9, description="How many more dollars it may spend.")

    @property
    def has_limits(self) -> bool:
        return bool(self.max_trials or self.max_cost)


@transaction.atomic
def resume_study(org_id: str, reference: str, worked_by: Run.WorkedBy, request: ResumeRequest) -> Study:
    """`reference` is a comparison's id, or `last`. One that the workers are already working is left as it is."""
    study = _lock_comparison(org_id, reference)
    if study.is_active and study.worked_by == worked_by == Run.WorkedBy.WORKERS and not request.has_limits:
        return study
    _refuse_if_worked(study)
    if study.is_active:
        stop(study, Run.Status.INTERRUPTED, STOPPED)
    evidence = read_evidence(study)
    if study.verdict != "incomplete" or not evidence.can_go_on:
        raise Conflict(f"More trials would not change {study.pk}, so start a new comparison. {study.summary}")
    _renew_budget(evidence, request)
    evidence.test.resume()
    evidence.resumed_at, evidence.warnings = time.time(), []
    for name, run in zip(SIDE_NAMES, lock_runs(study), strict=True):
        options = RunOptions(**study.sides[name]["options"] | {"max_cost": evidence.cost_limit})
        packs = read_packs(None, study.sides[name]["pack_runs"]).values()
        check_prices(RunPlan(org_id, options, [pack.planned([]) for pack in packs]))
        reopen_growing(run, worked_by, options)
    study.status, study.worked_by, study.evidence = Run.Status.RUNNING, worked_by, evidence.as_json()
    study.verdict, study.summary, study.result, study.finished_at = "", "", None, None
    study.save()
    step(study)
    if worked_by == Run.WorkedBy.WORKERS:
        wake(RUN_TASK, study.pk)
    return study


def _lock_comparison(org_id: str, reference: str) -> Study:
    comparisons = Study.objects.select_for_update(no_key=True).filter(org=org_id, kind=Study.Kind.COMPARISON)
    if reference == "last":
        study = comparisons.filter(evidence__isnull=False).order_by("-created_at").first()
        if study is None:
            raise NotFound("There is no comparison with a tolerance yet, so there is none to resume.")
        return study
    study = comparisons.filter(pk=reference).first()
    if study is None:
        raise NotFound(
            f'There is no comparison "{reference}". Give the id that `compare` printed, or `last`.'
        )
    if not has_tolerance(study):
        raise Conflict(f"{study.pk} has no tolerance, and only a comparison with one can be resumed.")
    return study


def _refuse_if_worked(study: Study) -> None:
    for run in lock_runs(study):
        free_lapsed_leases(run)
        if lease := run.leases.first():
            raise Conflict(f"{study.pk} is being worked by {lease.holder}. Wait for it, or cancel it.")
        if not study.is_active and run.finished_at is None:
            raise Conflict(
                f"{run.pk}, which is one of its runs, is being retried. Finish or cancel that first."
            )


def _renew_budget(evidence: Evidence, request: ResumeRequest) -> None:
    has_trials_left = evidence.trial_limit - evidence.trials_used >= 2
    has_money_left = evidence.cost_limit is None or evidence.spent_usd < evidence.cost_limit
    if request.has_limits:
        evidence.budget = Budget(request.max_trials, request.max_cost)
    elif has_trials_left and has_money_left:
        evidence.cost_limit = evidence.cost_limit and evidence.cost_limit - evidence.spent_usd
        return
    evidence.trial_limit = min(evidence.trials_used + (evidence.budget.trials or MOST_TRIALS), MOST_TRIALS)
    evidence.cost_limit = evidence.budget.cost_usd
