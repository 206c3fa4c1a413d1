"""What a person reads to see why a judge and a label differ."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models.functions import Substr

from evals_app.grading.findings import Findings, Judgement
from evals_app.models import Trial
from evals_app.rubric_drafts.comparison import Pair
from harnesses_app.lib.text import clip

SHOWN_CHARACTERS = 2000


class Reasons(NamedTuple):
    # The judge's reply to each call that bears on the label, by the name of its score.
    replies: dict[str, Judgement]
    # Why it gave no verdict, if it gave none.
    problem: str
    error_code: str


class Evidence(NamedTuple):
    pair: Pair
    task: str
    answer: str
    before: Reasons
    after: Reasons | None


def _in_a_try(reasons: Reasons) -> Reasons:
    if reasons.error_code == "cancelled":
        return reasons._replace(problem="The try was cancelled.")
    return reasons


def evidence_of(pairs: Sequence[Pair]) -> list[Evidence]:
    ids = [pair.answer.trial for pair in pairs] + [pair.tried_in for pair in pairs if pair.tried_in]
    excerpt = Substr("detail__answer", 1, SHOWN_CHARACTERS + 1)
    rows = Trial.objects.filter(pk__in=ids).values_list(
        "pk", "reason", "error_code", "detail__findings", excerpt
    )
    trials = {pk: columns for pk, *columns in rows}

    def reasons(trial: int, criterion: str, verdict: bool | None) -> Reasons:
        reason, error_code, findings, _ = trials[trial]
        judgement = Findings.from_json(findings).judgement if findings else None
        if verdict is None or judgement is None:
            if judgement and not error_code:
                # A trial that failed a check has no error code, even if its judge gave no score.
                reason = judgement.error or ""
            return Reasons({}, reason, error_code)
        replies = {name: each for name, each in judgement.by_name.items() if criterion in ("", name)}
        return Reasons(replies, "", "")

    return [
        Evidence(
            pair,
            clip(pair.answer.case.task().description, SHOWN_CHARACTERS),
            clip(trials[pair.answer.trial][-1] or "", SHOWN_CHARACTERS),
            reasons(pair.answer.trial, pair.criterion, pair.before),
            _in_a_try(reasons(pair.tried_in, pair.criterion, pair.after)) if pair.tried_in else None,
        )
        for pair in pairs
    ]
