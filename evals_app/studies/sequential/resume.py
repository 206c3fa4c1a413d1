"""Going on with a comparison with a tolerance, from the evidence that it has."""

import time

from evals_app.models import Run, Study
from evals_app.preflight.plan import RunPlan, check_prices
from evals_app.runs.growing import reopen_growing
from evals_app.studies.ending import STOPPED, reopen_study
from evals_app.studies.requests import ResumeRequest
from evals_app.studies.sequential.evidence import MOST_TRIALS, Budget, Evidence, read_evidence
from evals_app.studies.sequential.steps import lock_runs, step, stop
from evals_app.studies.sides import SIDE_NAMES, read_packs
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import Conflict


def resume_with_tolerance(study: Study, worked_by: Run.WorkedBy, request: ResumeRequest) -> None:
    """The caller has locked the study, and knows that no process is working it."""
    if study.is_active:
        stop(study, Run.Status.INTERRUPTED, STOPPED)
    elif retried := study.runs.filter(finished_at=None).first():
        raise Conflict(
            f"{retried.pk}, which is one of its runs, is being retried. Finish or cancel that first."
        )
    evidence = read_evidence(study)
    if study.verdict != "incomplete" or not evidence.can_go_on:
        raise Conflict(f"More trials would not change {study.pk}, so start a new comparison. {study.summary}")
    _renew_budget(evidence, request)
    evidence.test.resume()
    evidence.resumed_at, evidence.warnings = time.time(), []
    for name, run in zip(SIDE_NAMES, lock_runs(study), strict=True):
        options = RunOptions(**study.sides[name]["options"] | {"max_cost": evidence.cost_limit})
        packs = read_packs(None, study.sides[name]["pack_runs"]).values()
        check_prices(RunPlan(study.org_id, options, [pack.planned([]) for pack in packs]))
        reopen_growing(run, worked_by, options)
    study.evidence = evidence.as_json()
    reopen_study(study, worked_by)
    step(study)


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
