"""The assertions that a model grades, each as a criterion for Tackroom's judge."""

from dataclasses import dataclass

from evals_app.packs.promptfoo.graders import judge_of
from evals_app.packs.promptfoo.placeholders import escaped
from evals_app.packs.promptfoo.values import json_of
from evals_app.packs.promptfoo.written_checks import WrittenCheck

# promptfoo's grader says pass or fail, and Tackroom's judge gives a score. This score counts as a pass.
PASS_MARK = 0.7
# With a threshold, promptfoo still needs its grader's pass, which a score below this would hardly get.
_LEAST_PASS_MARK = 0.5
_FACTUALITY = (
    "Compare the facts in the answer with those in this reference. Score 0 if they disagree. Otherwise score 1, "
    "also if the answer says more or less than the reference.\n\nReference: {value}"
)
# The rubric of each type, and its default threshold. None is for a type that promptfoo's grader passes or fails.
_RUBRICS: dict[str, tuple[str, float | None]] = {
    "llm-rubric": ("{value}", None),
    "model-graded-closedqa": (
        "Score 1 if the answer meets this requirement, and 0 if it does not: {value}",
        None,
    ),
    "factuality": (_FACTUALITY, None),
    "model-graded-factuality": (_FACTUALITY, None),
    "g-eval": ("{value}", 0.7),
    "answer-relevance": (
        "Score how directly the answer deals with what was asked, whether or not it is true.",
        0.5,
    ),
    "context-faithfulness": (
        "Score the share of the answer's claims that this context supports.\n\nContext: {context}",
        0.5,
    ),
    "context-recall": (
        "Leave the answer aside. Score the share of the statements in this reference that the context supports."
        "\n\nReference: {value}\n\nContext: {context}",
        0.5,
    ),
    "context-relevance": (
        "Leave the answer aside. Score the share of the sentences in this context that are needed to answer the "
        "question.\n\nQuestion: {query}\n\nContext: {context}",
        0.5,
    ),
}
JUDGED_TYPES = tuple(_RUBRICS)
_REVERSED = "\n\nThis check is reversed: work out the score as described above, and give 1 minus that score."


@dataclass(frozen=True)
class Criterion:
    name: str
    # The rubric's text before and after the check's own value.
    wording: tuple[str, str]
    value: str
    min_score: float
    judge: str | None

    def rubric(self, value: str) -> str:
        return value.join(self.wording)


def criterion_of(check: WrittenCheck) -> Criterion:
    for key in ("rubricPrompt", "factuality"):
        node = check.entries.get(key) or check.options.get(key)
        if node and (key == "rubricPrompt" or "factuality" in check.kind):
            raise node.lost(
                f'"{key}" changes how the judge grades. Write the checks that it applies to under "optional_eval".'
            )
    wording, default_threshold = _RUBRICS[check.kind]
    texts = {name: _variable(check, name) for name in ("context", "query") if f"{{{name}}}" in wording}
    before, has_value, after = wording.partition("{value}")
    before, after = before.format(**texts), after.format(**texts)
    value = _value(check) if has_value else ""
    least = _least_score(check, default_threshold)
    if check.is_negated:
        after += _REVERSED
        # It passes below the mark, and not at it.
        least = PASS_MARK if _is_pass_or_fail(check) else round(1.01 - least, 6)
    if least > 1:
        raise check.lost("can never pass. Write it again with another threshold.")
    check.at.source.note(
        "Tackroom's judge is asked in other words than promptfoo's grader, so it may grade some answers differently. "
        "Read a few of its verdicts before you rely on it."
    )
    name = check.kind.removeprefix("llm-").replace("-", "_")
    return Criterion(name, (before, after), value, least, judge_of(check))


def _is_pass_or_fail(check: WrittenCheck) -> bool:
    takes_threshold = check.kind == "llm-rubric" and "threshold" in check.entries
    return _RUBRICS[check.kind][1] is None and not takes_threshold


def _least_score(check: WrittenCheck, default_threshold: float | None) -> float:
    if _is_pass_or_fail(check):
        return PASS_MARK
    if default_threshold is not None:
        return check.share(default_threshold)
    threshold = check.share(PASS_MARK)
    return threshold if check.is_negated and threshold else max(threshold, _LEAST_PASS_MARK)


def _value(check: WrittenCheck) -> str:
    value = check.value()
    if isinstance(value, list) and check.kind == "g-eval" and value:
        items = "".join(f"\n- {escaped(check.text(item))}" for item in value)
        return f"Score each of these from 0 to 1, and give their mean:{items}"
    return escaped(json_of(value)) if isinstance(value, dict | list) else check.template()


def _variable(check: WrittenCheck, name: str) -> str:
    value = check.filler.variables.get(name)
    if not value or not isinstance(value, str | list):
        raise check.lost(f'needs the variable "{name}". Write it under "optional_eval", with that text.')
    written = f'{{{{ {name} | join("\\n\\n") }}}}' if isinstance(value, list) else f"{{{{ {name} }}}}"
    return check.filler.template(written, check.at)
