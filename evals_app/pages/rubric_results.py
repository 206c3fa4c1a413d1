"""The figures and the lists of answers that stand beside a rubric's form."""

from collections.abc import Sequence
from typing import NamedTuple

from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Rubric
from evals_app.rubric_drafts.answers import LabelledAnswer
from evals_app.rubric_drafts.comparison import (
    Change,
    Pair,
    Tally,
    agreements,
    fresh_pairs,
    overall_tallies,
    pairs_in_run,
    pairs_in_try,
)
from evals_app.rubric_drafts.evidence import Evidence, evidence_of
from evals_app.rubric_drafts.queries import drafts_of, tuned_at
from evals_app.rubric_drafts.run_rubrics import RunRubric
from evals_app.rubric_drafts.summary import difference_in_words
from evals_app.runs.queries import error_codes
from harnesses_app.lib.text import Json

ROWS = 10
ROWS_OF_ONE_LIST = 30
DRAFTS_LISTED = 30
# Only these get their agreement in the list, since each costs a read of its trials.
DRAFTS_COUNTED = 5
DISAGREEMENTS = "disagreements"
_TITLES = {
    DISAGREEMENTS: "Where the judge and people disagree",
    Change.BROKEN: "Broken by the draft",
    Change.UNJUDGED: "Not judged",
    Change.STILL_WRONG: "Still in disagreement",
    Change.FIXED: "Fixed by the draft",
}


class AnswerList(NamedTuple):
    name: str
    title: str
    total: int
    rows: list[Evidence]
    # Where its next page starts, if it has one.
    next_offset: int | None


class ListedDraft(NamedTuple):
    draft: RubricDraft
    difference: str
    tally: Tally | None


def run_results(rubric: RunRubric, answers: Sequence[LabelledAnswer], only: str, offset: int) -> Json:
    pairs = pairs_in_run(rubric.rubric, answers)
    # The bad answers that the judge passed come first, since they make a run falsely green.
    wrong = sorted((pair for pair in pairs if pair.is_disagreement), key=lambda pair: pair.label.passed)
    lists = _lists({DISAGREEMENTS: wrong}, only, offset)
    return _figures(rubric, rubric.judge_key, pairs) | {"lists": lists}


def try_results(
    rubric: RunRubric, draft: RubricDraft, answers: Sequence[LabelledAnswer], only: str, offset: int
) -> Json:
    pairs = pairs_in_try(draft, answers)
    groups: dict[str, list[Pair]] = {change: [] for change in Change}
    for pair in pairs:
        groups[pair.change].append(pair)
    unchanged = groups.pop(Change.STILL_RIGHT)
    tried = set(draft.answer_keys)
    labelled_since = [
        each for each in answers if each.key not in tried and each.first_labelled_at > draft.created_at
    ]
    return _figures(rubric, draft.judge_key, pairs) | {
        "lists": _lists(groups, only, offset),
        "counts": {name: len(found) for name, found in groups.items()} | {Change.STILL_RIGHT: len(unchanged)},
        "labelled_since": len(labelled_since),
        "error_codes": error_codes(draft.run) if draft.run and draft.run.errors else [],
    }


def _figures(rubric: RunRubric, judge_key: str, pairs: Sequence[Pair]) -> Json:
    """The first of the agreements leads the page. It is that on whole answers, unless only criteria have labels."""
    found, moment = agreements(pairs), tuned_at(rubric.run.org_id, judge_key)
    lead = found[0] if found else None
    fresh = agreements(
        pair for pair in fresh_pairs(pairs, moment) if lead and pair.criterion == lead.criterion
    )
    return {"agreements": found, "lead": lead, "is_tuned": bool(moment), "fresh": fresh[0] if fresh else None}


def _lists(groups: dict[str, list[Pair]], only: str, offset: int) -> list[AnswerList]:
    start, size = 0, ROWS
    if only in groups:
        groups, start, size = {only: groups[only]}, offset, ROWS_OF_ONE_LIST
    shown = {name: pairs[start : start + size] for name, pairs in groups.items() if pairs}
    evidence = iter(evidence_of([pair for pairs in shown.values() for pair in pairs]))
    return [
        AnswerList(
            name,
            _TITLES[name],
            len(groups[name]),
            [next(evidence) for _ in pairs],
            start + size if start + size < len(groups[name]) else None,
        )
        for name, pairs in shown.items()
    ]


def earlier_drafts(rubric: RunRubric, answers: Sequence[LabelledAnswer]) -> list[ListedDraft]:
    drafts = drafts_of(rubric.run).filter(source=rubric.pack_run, scenario=rubric.scenarios[0].id)
    rows = list(drafts[:DRAFTS_LISTED])
    ended = [draft for draft in rows if draft.run and not draft.run.is_active][:DRAFTS_COUNTED]
    tallies = overall_tallies(ended, answers)
    return [
        ListedDraft(
            draft,
            difference_in_words(rubric.rubric, Rubric.model_validate(draft.rubric)),
            tallies.get(draft.pk),
        )
        for draft in rows
    ]
