"""An experiment, once every arm has run: rank the arms, and choose one."""

from collections.abc import Sequence

from evals_app.models import Study
from evals_app.statistics.ranking import against_best, level_for, missable_gap
from evals_app.studies.experiments import wording
from evals_app.studies.experiments.arms import Arm, arms_of
from evals_app.studies.experiments.cases import case_rows
from evals_app.studies.sides import CaseKey, Procedure
from harnesses_app.lib.text import Json


def experiment(study: Study) -> Procedure:
    # It asks for no further round: its runs were created with it.
    yield from ()
    arms = arms_of(study)
    ranked, cases = _common_ground(arms)
    rows = [
        arm.as_json(cases if arm.letter in ranked else [])
        | {"is_best": False, "is_worse_than_best": False, "is_cheapest": False, "p_worse": None}
        for arm in arms
    ]
    result: Json = {
        "experiment_id": study.pk,
        "packs": study.packs,
        "compared": len(cases),
        "best": None,
        "cheapest": None,
        "missable_gap": None,
        "level": None,
    }
    if len(ranked) > 1 and cases:
        result |= _rank([row for row in rows if row["arm"] in ranked], ranked, cases)
    result |= {"judges": _judges(arms), "arms": rows, "cases": case_rows(arms, cases)}
    allows_skips = study.options["allow_skips"]
    reasons = wording.reasons(result, allows_skips=allows_skips)
    return {
        "verdict": "incomplete" if reasons else "complete",
        "summary": wording.summary(result, is_complete=not reasons),
        "exit_code": 3 if reasons else 0,
        "reasons": reasons,
        "warnings": list(dict.fromkeys(warning for arm in arms for warning in arm.warnings)),
        "notes": wording.notes(result, allows_skips=allows_skips, is_judge_off=_is_judge_off(arms)),
    } | result


def _common_ground(arms: Sequence[Arm]) -> tuple[dict[str, Arm], list[CaseKey]]:
    """The arms that are ranked, by letter, and the cases that all of them graded.

    An arm that graded under half as many cases as another is left out, or one broken arm would leave no case.
    """
    most = max(len(arm.passes) for arm in arms)
    ranked = [arm for arm in arms if arm.passes and 2 * len(arm.passes) >= most]
    cases = [key for arm in ranked[:1] for key in arm.passes if all(key in other.passes for other in ranked)]
    return {arm.letter: arm for arm in ranked}, cases


def _rank(rows: list[Json], arms: dict[str, Arm], cases: list[CaseKey]) -> Json:
    """Mark the best, the worse and the cheapest of `rows`, and return the result's keys about them."""
    counts = {letter: arm.counts(cases) for letter, arm in arms.items()}
    best = min(rows, key=lambda row: (-round(row["pass_rate"], 12), row["has_errors"], _price(row)))
    best["is_best"] = True
    for row in rows:
        if row is not best:
            row["p_worse"], row["is_worse_than_best"] = against_best(
                counts[best["arm"]], counts[row["arm"]], len(rows)
            )
    priced = [row for row in wording.contenders(rows) if row["cost_of_100_usd"] is not None]
    cheapest = min(priced, key=lambda row: (_price(row), -row["pass_rate"]), default=None)
    if cheapest:
        cheapest["is_cheapest"] = True
    chosen = (cheapest or best)["arm"]
    others = [each for letter, each in counts.items() if letter != chosen]
    return {
        "best": best["arm"],
        "cheapest": cheapest and cheapest["arm"],
        "missable_gap": missable_gap(counts[chosen], others),
        "level": level_for(len(rows)),
    }


def _price(row: Json) -> float:
    """Rounded, so that the order in which costs were added up cannot decide a tie."""
    cost: float | None = row["cost_of_100_usd"]
    return float("inf") if cost is None else round(cost, 10)


def _judges(arms: Sequence[Arm]) -> list[str]:
    frozen = [pack.frozen for pack in arms[0].packs.values()]
    return sorted(
        {judge.label for each in frozen if each.options.use_judge for judge in each.snapshot.judges.values()}
    )


def _is_judge_off(arms: Sequence[Arm]) -> bool:
    frozen = [pack.frozen for pack in arms[0].packs.values()]
    return any(each.snapshot.judges and not each.options.use_judge for each in frozen)
