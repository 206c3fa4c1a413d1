"""Taking a comparison with a tolerance further: count what has finished, then end it or draw more.

Callers hold the study's lock. The runs are locked after it, in the order of their ids, as everywhere else.
"""

import secrets
import time
from collections.abc import Sequence

from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models import Lease, Run, Study, Trial
from evals_app.runs.growing import add_trials, drop_unclaimed, finish_growing
from evals_app.runs.lifecycle import UNCLAIMED_GRACE_S, pending
from evals_app.runs.store import lock_run
from evals_app.statistics.pair_queue import Ending, PairQueue, Purpose
from evals_app.statistics.policy import FORGIVABLE_SKIP
from evals_app.statistics.tolerance import Pause, ToleranceTest, Uncompared
from evals_app.studies.ending import CANCELLED, STOPPED, end_study
from evals_app.studies.sequential.cases import cases_of
from evals_app.studies.sequential.conclusion import conclude
from evals_app.studies.sequential.evidence import MOST_TRIALS, Evidence, read_evidence
from evals_app.studies.sequential.plan import SequentialPlan
from evals_app.studies.sequential.progress import evidence_in_words
from evals_app.studies.sides import SIDE_NAMES

_ENDINGS: dict[str, Ending] = {Outcome.PASS: Ending.PASSED, Outcome.FAIL: Ending.FAILED}


def begin(study: Study, plan: SequentialPlan) -> None:
    """For a new study, whose sides' runs have no trials yet."""
    for name, side in zip(SIDE_NAMES, (plan.baseline, plan.candidate), strict=True):
        study.sides[name] |= {
            "compared": plan.positions(side, are_compared=True),
            "uncompared": plan.positions(side, are_compared=False),
            # A retry changes a run's options, and a resume has to put them back.
            "options": side.options.model_dump(),
        }
    uncompared = {number: Uncompared() for number in range(len(plan.compared), plan.case_count)}
    queue = PairQueue(ToleranceTest(plan.tolerance, len(plan.compared), uncompared), draw_seed())
    budget = plan.budget
    study.evidence = Evidence(
        queue, budget, budget.trials or MOST_TRIALS, budget.cost_usd, plan.warnings()
    ).as_json()
    study.save()
    step(study)


def draw_seed() -> int:
    return secrets.randbits(48)


def lock_runs(study: Study) -> list[Run]:
    """The baseline's run and the candidate's."""
    run_ids = [str(study.baseline_run_id), str(study.candidate_run_id)]
    locked = {run_id: lock_run(run_id) for run_id in sorted(run_ids)}
    return [locked[run_id] for run_id in run_ids]


def step(study: Study) -> bool:
    """Says whether trials were added."""
    runs, evidence = lock_runs(study), read_evidence(study)
    if any(run.stop_reason == "cancelled" for run in runs):
        stop(study, Run.Status.CANCELLED, CANCELLED)
        return False
    _count(study, evidence, runs)
    has_added = False
    if any(run.stop_reason for run in runs):
        # The limit on cost is used up. The trials in flight are paid for, so they are waited for.
        if not evidence.test.verdict and not any(pending(run).exclude(lease=None).exists() for run in runs):
            evidence.test.pause = Pause.BUDGET
    elif not evidence.test.verdict and _is_abandoned(evidence, runs):
        study.evidence = evidence.as_json()
        stop(study, Run.Status.INTERRUPTED, STOPPED)
        return False
    elif not evidence.test.verdict:
        has_added = _draw(study, evidence, runs)
    if evidence.test.verdict:
        _finish_runs(study, evidence, runs, Run.Status.FINISHED)
        result = conclude(study, evidence)
        end_study(study, Run.Status.FINISHED, result["summary"], result)
    elif (stored := evidence.as_json()) != study.evidence:
        study.evidence = stored
        study.save(update_fields=["evidence"])
    return has_added


def stop(study: Study, status: str, why: str) -> None:
    """End it without a result. What it has counted is kept for a resume."""
    runs, evidence = lock_runs(study), read_evidence(study)
    _note_endings(study, evidence)
    _finish_runs(study, evidence, runs, status)
    end_study(study, status, f"{why} {evidence_in_words(evidence)}.")


def _is_abandoned(evidence: Evidence, runs: Sequence[Run]) -> bool:
    """A command that has just resumed it holds no lease yet, which a sweep takes for its death."""
    is_starting = time.time() - evidence.resumed_at < UNCLAIMED_GRACE_S
    return not is_starting and any(run.status == Run.Status.INTERRUPTED for run in runs)


def _count(study: Study, evidence: Evidence, runs: Sequence[Run]) -> None:
    _note_endings(study, evidence)
    unneeded = [trial for draw in evidence.queue.count_finished() for trial in draw.trials if trial.id]
    for side, run in enumerate(runs):
        trial_ids = {trial.id for trial in unneeded if trial.id and trial.side == side}
        evidence.unneeded += trial_ids - drop_unclaimed(run, trial_ids)
    evidence.trials_used = sum(run.done for run in runs)


def _note_endings(study: Study, evidence: Evidence) -> None:
    unfinished = {trial.id: trial for _, trial in evidence.queue.unfinished if trial.id}
    rows = Trial.objects.filter(pk__in=unfinished).exclude(outcome=PENDING).exclude(error_code="cancelled")
    for pk, outcome, code in rows.values_list("pk", "outcome", "error_code"):
        is_forgiven = outcome == Outcome.SKIP and code == FORGIVABLE_SKIP and study.options["allow_skips"]
        unfinished[pk].ending = _ENDINGS.get(outcome, Ending.FORGIVEN if is_forgiven else Ending.UNGRADED)
        if outcome not in _ENDINGS:
            evidence.ungraded[pk] = (outcome, code)


def _draw(study: Study, evidence: Evidence, runs: Sequence[Run]) -> bool:
    """Draw ahead, and give a row to each drawn trial that has none. Says whether there was any."""
    queue = evidence.queue
    trials_left = evidence.trial_limit - sum(run.trial_count for run in runs)
    # Those that were dropped in flight when it stopped come first.
    dropped = sum(not trial.id for _, trial in queue.unfinished)
    queue.draw_ahead(_slots(study, runs[0]), trials_left - dropped)
    without_rows = [(draw, trial) for draw, trial in queue.unfinished if not trial.id][: max(trials_left, 0)]
    for side, run in enumerate(runs):
        own = [(draw, trial) for draw, trial in without_rows if trial.side == side]
        trial_ids = add_trials(run, [cases_of(study.pk).in_run(side, draw.case) for draw, _ in own])
        for (draw, trial), trial_id in zip(own, trial_ids, strict=True):
            trial.id = trial_id
            if draw.purpose != Purpose.ROUND:
                evidence.first_recheck = evidence.first_recheck or trial_id
    if not any(trial.id for _, trial in queue.unfinished):
        evidence.test.pause = Pause.BUDGET
    return bool(without_rows)


def _slots(study: Study, run: Run) -> int:
    concurrency: int = study.options["concurrency"]
    if run.worked_by != Run.WorkedBy.WORKERS:
        return concurrency
    # A worker joins only a run that has free trials, so there is always a pair to spare.
    return concurrency * max(Lease.objects.filter(run=run).count(), 1) + 1


def _finish_runs(study: Study, evidence: Evidence, runs: Sequence[Run], status: str) -> None:
    # The runs of an active study cannot finish.
    study.status = status
    study.save(update_fields=["status"])
    for run in runs:
        finish_growing(run)
    for _, trial in evidence.queue.unfinished:
        trial.id = None
    evidence.trials_used = sum(run.trial_count for run in runs)
    evidence.spent_usd = sum(run.spent_usd for run in runs)
    study.evidence = evidence.as_json()
