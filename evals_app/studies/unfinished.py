"""Whether a comparison or an experiment that has no verdict can be finished, and what that would take."""

from dataclasses import dataclass
from itertools import islice

from django.db.models import Q

from evals_app.models import PackRun, Run, Study
from evals_app.models.runs import ACTIVE, Totals
from evals_app.preflight.estimate import estimate
from evals_app.preflight.plan import RunPlan
from evals_app.studies.sequential import evidence
from evals_app.studies.sides import PackTrials
from evals_app.trials.figures import total_cost

_CASES_SAMPLED = 50


@dataclass(frozen=True)
class Remainder:
    """The trials that a study without a tolerance would redo, and those that it would keep."""

    trials: int
    kept: int
    # None if a price is unknown.
    cost_usd: float | None


def ungraded(totals: Totals) -> int:
    """The trials that errored, were skipped or were not reached, without the skips that are forgiven."""
    return totals.trial_count - totals.passed - totals.failed - totals.forgiven_skips


def can_resume(study: Study) -> bool:
    if evidence.has_tolerance(study):
        return evidence.can_resume(study)
    return study.kind != Study.Kind.EXPLANATION and not why_not_resumable(study)


def why_not_resumable(study: Study) -> str | None:
    """For a study without a tolerance. None if it can be resumed."""
    if study.verdict != "incomplete":
        return f"It has its result. {study.summary}" if study.verdict else "It is still going."
    of_sides = {pk for side in study.sides.values() for pk in side["pack_runs"]}
    own = list(study.runs.defer("warnings"))
    rechecks = {run_id for ids in study.rounds for run_id in ids}
    if PackRun.objects.filter(pk__in=of_sides).count() < len(of_sides) or rechecks - {run.pk for run in own}:
        return f"One of its runs has been deleted, so start a new {study.kind}."
    stored = Run.objects.filter(~Q(study=study), pack_runs__in=of_sides).defer("warnings")
    if any(run.status in ACTIVE for run in stored):
        return "The run of a stored side is being retried. Wait for it to end."
    if study.result is None or any(map(ungraded, own)):
        return None
    ended = study.finished_at
    if ended and any(run.finished_at and run.finished_at > ended for run in (*own, *stored)):
        # A retry has graded trials that the verdict has not seen.
        return None
    return f"It has no trial of its own left to run, so it would end the same way. {study.summary}"


def remainder_of(study: Study) -> Remainder:
    pack_runs = list(PackRun.objects.filter(run__study=study).select_related("run").defer("snapshot"))
    return Remainder(
        trials=sum(map(ungraded, pack_runs)),
        kept=sum(each.passed + each.failed for each in pack_runs),
        cost_usd=total_cost(_cost_to_finish(each) for each in pack_runs if ungraded(each)),
    )


def _cost_to_finish(pack_run: PackRun) -> float | None:
    """Going by the run's graded trials, or by the usual estimate if it has none."""
    if (graded := pack_run.passed + pack_run.failed) and pack_run.cost_usd is not None:
        return pack_run.cost_usd / graded * ungraded(pack_run)
    pack = PackTrials(pack_run, None)
    sample = pack.planned(islice(pack.frozen.positions, _CASES_SAMPLED))
    found = estimate([RunPlan(pack_run.run.org_id, pack.frozen.options, [sample])])
    return None if found["cost_usd"] is None else found["cost_usd"] / found["trials"] * ungraded(pack_run)
