"""Which of an earlier trial's judgements still hold. A regrade and a run that reuses both decide it here."""

from collections.abc import Mapping

from evals_app.grading.findings import Judgement
from evals_app.grading.judge import Submission
from evals_app.packs.pack import Case
from evals_app.trials.digests import model_identity, submission_digest
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Answer, Result
from evals_app.trials.submissions import submissions_of
from harnesses_app.runtime.providers.choice import ModelChoice


def is_whole(answer: Answer, case: Case) -> bool:
    """Whether all that the checks and the judge would read of this answer is still stored."""
    was_pruned = (case.scenario.turns or case.scenario.user) and not answer.events
    return answer.stop is not None and not answer.is_masked and not was_pruned


def judge_of(frozen: FrozenPack, case: Case) -> ModelChoice | None:
    rubric = case.scenario.rubric
    return frozen.snapshot.judges.get(rubric.model or "") if rubric else None


def by_submission(earlier: Result, then: FrozenPack, judge: ModelChoice | None) -> dict[str, Judgement]:
    """The scores that this judge gave in the earlier trial, each by the digest of what it was shown."""
    judgements, case = earlier.findings.scored_criteria, then.case(earlier.claim.case)
    old_judge = judge_of(then, case)
    if not (judgements and judge and old_judge) or model_identity(judge) != model_identity(old_judge):
        return {}
    seen = submissions_of(then, case, then.task(case), earlier.answer)
    return {submission_digest(seen[criterion]): judgement for criterion, judgement in judgements.items()}


def still_true(stored: Mapping[str, Judgement], wanted: Mapping[str, Submission]) -> dict[str, Judgement]:
    """Those of `by_submission` for which the judge would see just the same, by their criteria's present names."""
    digests = {criterion: submission_digest(submission) for criterion, submission in wanted.items()}
    return {criterion: stored[digest] for criterion, digest in digests.items() if digest in stored}
