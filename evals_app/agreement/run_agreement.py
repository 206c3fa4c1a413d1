"""Whether a run's judge is right. The page, the route and the command all show this one document."""

from collections import Counter

from pydantic import BaseModel, Field

from evals_app.agreement.disagreements import disagreements_json, find_disagreements
from evals_app.agreement.figures import criterion_names, figures, pack_figures, rubric_figures
from evals_app.agreement.judged_run import JudgedRun
from evals_app.agreement.notes import notes_on, summary_of, warnings_on
from evals_app.agreement.samples import Basis, Sample, best_sample, own_sample
from evals_app.agreement.standing import Standings
from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models import Run
from harnesses_app.lib.text import Json

MAX_DISAGREEMENTS = 1000


class Listing(BaseModel):
    offset: int = Field(0, ge=0, le=10**9, description="How many disagreements to pass over.")
    limit: int = Field(200, ge=0, le=MAX_DISAGREEMENTS, description="How many disagreements to list.")


def labels_needed(run: Run, criterion: str = "") -> int:
    """How many more labels must be drawn in this run before it has figures of its own."""
    return own_sample(JudgedRun(run), criterion).labels_needed


def run_agreement(run: Run, listing: Listing, standings: Standings | None = None) -> Json:
    judged, standings = JudgedRun(run), standings or Standings(run.org_id)
    sample = best_sample(judged)
    criteria = [best_sample(judged, name) for name in criterion_names(judged)]
    disagreements = find_disagreements([sample, *criteria])
    shown = disagreements[listing.offset : listing.offset + listing.limit]
    document = {
        "run_id": run.pk,
        **figures(sample, judged.failed_unjudged.total()),
        **_origin(sample),
        "left_out": _left_out(judged),
        "failed_anyway": _failed_anyway(judged),
        "judge_standing": standings.json_of(judged.pack_runs.values()),
        "criteria": [{"criterion": each.criterion} | figures(each) | _origin(each) for each in criteria],
        "packs": pack_figures(sample),
        "rubrics": rubric_figures(sample, standings),
        "disagreement_count": len(disagreements),
        "disagreements": disagreements_json(judged, shown),
    }
    return document | {
        "summary": summary_of(document, run),
        "warnings": warnings_on(document),
        "notes": notes_on(document),
    }


def _origin(sample: Sample) -> Json:
    """Where the sample's labels come from, and how many other answers have one."""
    judged = sample.judged
    labels = judged.labels[sample.criterion]
    in_sample = {trial.answer_key for _, trial in sample.trials}
    earlier = sum(labels[trial.answer_key].judge_key != trial.grade.judge_key for _, trial in sample.trials)
    others = {trial.answer_key for trial in judged.labelled(sample.criterion)} - in_sample
    return {
        "basis": sample.basis.value,
        "drawn_in": None if sample.basis is Basis.ALL else sample.run_id,
        "earlier_labels": earlier,
        "chosen": len(others),
    }


def _left_out(judged: JudgedRun) -> Json:
    """The trials that are in neither pass rate."""
    outcomes: Counter[str] = Counter()
    for grade, count in judged.others.items():
        outcomes[grade.outcome] += count
    judged_errors = sum(count for grade, count in judged.judged.items() if grade.outcome == Outcome.ERROR)
    return {
        "errors": outcomes[Outcome.ERROR] + judged_errors,
        "skipped": outcomes[Outcome.SKIP],
        "unfinished": outcomes[PENDING],
        "unjudged": outcomes[Outcome.PASS] + outcomes[Outcome.FAIL] - judged.failed_unjudged.total(),
    }


def _failed_anyway(judged: JudgedRun) -> int:
    """The trials that are fails in both pass rates, whatever the judge or a label says."""
    failed = (grade for grade in judged.judged if grade.outcome == Outcome.FAIL)
    by_checks = sum(judged.judged[grade] for grade in failed if not judged.can_pass(grade))
    return by_checks + judged.failed_unjudged.total()
