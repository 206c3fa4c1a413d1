"""From an answer, its checks and the judge's score to the trial's outcome."""

from evals_app.grading.findings import JUDGE_OFF, Judgement
from evals_app.grading.judge import JudgeError
from evals_app.grading.matching.characters import trimmed
from evals_app.grading.outcomes import Outcome
from evals_app.packs.pack import Case
from evals_app.trials.results import Result
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.providers.base import Stop


def decide(result: Result, case: Case, judge_errors: dict[str, JudgeError]) -> None:
    """End the result. A proven failure stands, even if something else could not be graded."""
    findings = result.findings
    failures = _answer_faults(result, case)
    for check in findings.checks:
        if check.has_failed:
            failures.append(f"{check.label}: wanted {check.wanted}, found {check.found}")
    judgement = findings.judgement or JUDGE_OFF
    for name, criterion in (judgement.criteria or {}).items():
        if criterion.is_too_low:
            failures.append(_low_score(name, criterion))
    if judgement.is_too_low:
        failures.append(_low_score("min_score", judgement))

    undecided = [check for check in findings.checks if check.error_code]
    error_codes = [check.error_code or "" for check in undecided]
    errors = [f"{check.label}: {check.found}" for check in undecided]
    for name, error in judge_errors.items():
        error_codes.append(error.code)
        errors.append(f"{name}: {error}" if judgement.criteria else str(error))

    if failures:
        result.end(Outcome.FAIL, "; ".join(failures + errors))
    elif errors:
        result.end(Outcome.ERROR, "; ".join(errors), error_codes[0])
    else:
        if not case.can_fail:
            findings.relaxed.append("no_checks")
        result.end(Outcome.PASS)


def _answer_faults(result: Result, case: Case) -> list[str]:
    """Why the answer fails whatever its checks say."""
    answer = result.answer
    if answer.stop is Stop.REFUSED:
        return [f"the model refused: {quoted(answer.detail, 200)}"]
    if answer.stop is Stop.STEP_LIMIT:
        return [f"the agent reached its step limit of {answer.detail} without answering"]
    if answer.stop is Stop.TRUNCATED:
        if not answer.text:
            return [f"the answer was cut off by {answer.detail} while it was still empty"]
        if not case.settings.get("allow_truncated"):
            return [f"the answer was cut off by {answer.detail}"]
        result.findings.relaxed.append("allow_truncated")
    return [] if trimmed(answer.text) else ["the answer is empty"]


def _low_score(name: str, judgement: Judgement) -> str:
    said = f" ({quoted(judgement.verdict, 200)})" if judgement.verdict else ""
    return f"{name}: wanted at least {judgement.min_score:g}, found {judgement.score:g}{said}"
