"""The values by which a finished trial is found: its answer, its judge, and what it failed."""

from typing import NamedTuple

from evals_app.grading.findings import JUDGE_SCORE
from evals_app.grading.matching.characters import trimmed
from evals_app.grading.outcomes import Outcome
from evals_app.trials.results import Result
from harnesses_app.runtime.providers.base import Stop


class SearchColumns(NamedTuple):
    """Columns of a trial's row. The defaults are those of a trial that has not finished."""

    answer_key: str = ""
    judge_key: str = ""
    judge_passed: bool | None = None
    failed_checks: str = ""


def search_columns(result: Result) -> SearchColumns:
    judgement = result.findings.judgement
    judge_passed = judgement.has_passed if judgement else None
    names = _failed_names(result) if result.outcome == Outcome.FAIL else []
    failed_checks = "\n".join(["", *names, ""]) if names else ""
    return SearchColumns(
        result.answer.key,
        "" if judge_passed is None else result.judge_key,
        judge_passed,
        failed_checks,
    )


def _failed_names(result: Result) -> list[str]:
    """The checks and criteria that the trial failed, each once. A check goes by its own name, or else by its type."""
    findings = result.findings
    names = _answer_faults(result)
    names += [check.score_name or check.name for check in findings.checks if check.has_failed]
    if judgement := findings.judgement:
        names += [name for name, criterion in (judgement.criteria or {}).items() if criterion.is_too_low]
        if judgement.is_too_low:
            names.append(JUDGE_SCORE)
    return list(dict.fromkeys(" ".join(name.split()) for name in names))


def _answer_faults(result: Result) -> list[str]:
    answer = result.answer
    if answer.stop is Stop.REFUSED:
        return ["refused"]
    if answer.stop is Stop.STEP_LIMIT:
        return ["step limit"]
    if answer.stop is Stop.TRUNCATED and "allow_truncated" not in result.findings.relaxed:
        return ["cut off"]
    # An imported report may have left the answer out, and then says nothing of how it ended.
    return ["empty answer"] if answer.stop and not trimmed(answer.text) else []
