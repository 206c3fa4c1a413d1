"""A comparison's cases as its page lists them: the largest drops first, with their answers side by side."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from evals_app.models import Trial
from evals_app.models.runs import trial_id, trial_number
from evals_app.pages.task_excerpts import task_excerpt
from evals_app.reports.comparisons import case_in_words, fall_of, sections
from evals_app.reports.score_wording import rounded
from evals_app.runs.case_index import case_index
from evals_app.runs.queries import answer_starts
from evals_app.studies.conclusion import NOT_COMPARED, Sides
from evals_app.studies.sides import SIDE_NAMES
from evals_app.trials.figures import graded
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.text import Json
from harnesses_app.pages.diffs import side_by_side

DROPS_SHOWN, ANSWERS_SHOWN, CASES_SHOWN = 10, 10, 100
ANSWER_CHARACTERS = 4000
# A smaller fall in a case's mean score is not worth a place at the top of the page.
LEAST_SCORE_DROP = 0.05


class ScoreDrop(NamedTuple):
    size: float
    name: str
    before: float
    after: float


def case_groups(result: Json, sides: Sides) -> list[Json]:
    """Each group has a title, a count and its cases. A case that is among the largest drops is in no other."""
    titled = [(title, [case | {"finding": title} for case in cases]) for title, cases in sections(result)]
    listed = {case["name"]: case for _, cases in titled for case in cases}
    drops = _largest_drops([listed.get(case["name"], case) for case in result["cases"]], result, sides)
    leading = {case["name"] for case in drops}
    groups: list[Json] = []
    if drops:
        groups.append({"title": "Largest drops", "is_leading": True, "count": len(drops), "cases": drops})
    moved = []
    for title, cases in titled:
        if others := [case for case in cases if case["name"] not in leading]:
            shown = others[:CASES_SHOWN]
            groups.append(
                {"title": title, "count": len(others), "above": len(cases) - len(others), "cases": shown}
            )
            moved += [case for case in shown if case["is_blocking"] or case["state"] == "fixed"]
    _add_answers(drops + moved[:ANSWERS_SHOWN])
    for group in groups:
        for case in group["cases"]:
            case["words"] = case_in_words(case)
    return groups


def _largest_drops(cases: list[Json], result: Json, sides: Sides) -> list[Json]:
    """First those that pass less often, and then those that only score lower."""
    compared = [case for case in cases if case["state"] not in (*NOT_COMPARED, "removed", "cleared", "fixed")]
    fallen = [dict(case) for case in compared if fall_of(case) > 0]
    fallen.sort(key=lambda case: (-fall_of(case), not case["is_blocking"]))
    # Single scores go up and down by chance, so only those that fell over the whole comparison are looked at.
    names = [
        measure["name"]
        for measure in result.get("measures", ())
        if measure["kind"] == "score" and (measure["change"] or 0) < 0 and not measure["problem"]
    ]
    if names and len(fallen) < DROPS_SHOWN:
        lower = [
            found for case in compared if fall_of(case) == 0 for found in _scoring_lower(case, names, sides)
        ]
        fallen += sorted(lower, key=lambda case: -case["score_drop"])
    return fallen[:DROPS_SHOWN]


def _scoring_lower(case: Json, names: list[str], sides: Sides) -> Iterator[Json]:
    """The case with the score that fell most and the two trials that show it best, if any score fell."""
    before, after = (graded(side[case["pack"]].by_case.get(case["case"], [])) for side in sides)
    drops = []
    for name in names:
        old, new = _scores(before, name), _scores(after, name)
        if old and new:
            old_mean, new_mean = fmean(old.values()), fmean(new.values())
            drops.append(ScoreDrop(round(old_mean - new_mean, 9), name, old_mean, new_mean))
    if not drops or max(drops).size < LEAST_SCORE_DROP:
        return
    drop = max(drops)
    old, new = _scores(before, drop.name), _scores(after, drop.name)
    yield case | {
        "score_drop": drop.size,
        "score_words": f"{drop.name} {rounded(drop.before)} → {rounded(drop.after)}",
        "baseline_trial_id": trial_id(max(old, key=old.__getitem__)),
        "candidate_trial_id": trial_id(min(new, key=new.__getitem__)),
        "reason": None,
    }


def _scores(trials: list[TrialSummary], name: str) -> dict[int, float]:
    return {trial.id: trial.named_scores[name] for trial in trials if name in trial.named_scores}


def _add_answers(cases: list[Json]) -> None:
    ids = [case[f"{side}_trial_id"] for case in cases for side in SIDE_NAMES]
    numbers = [trial_number(each) for each in ids if each]
    trials = (
        Trial.objects.filter(pk__in=numbers)
        .select_related("pack_run__version")
        .only("position", "pack_run__version__digest")
    )
    by_id = {trial.public_id: trial for trial in trials}
    answers = {trial_id(pk): answer for pk, answer in answer_starts(numbers, ANSWER_CHARACTERS).items()}
    for case in cases:
        before, after = (answers.get(case[f"{side}_trial_id"], "") for side in SIDE_NAMES)
        case["answers"] = side_by_side(before, after)
        if shown := by_id.get(case["candidate_trial_id"]):
            case["task"] = task_excerpt(case_index(shown.pack_run.version), shown.position)
