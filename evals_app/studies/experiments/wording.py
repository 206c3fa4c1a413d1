"""What an experiment found, in sentences. They are made from its result, and stored with it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil

from evals_app.statistics.policy import FORGIVABLE_SKIP
from evals_app.studies.conclusion import FORGIVEN_SKIPS_NOTE, JUDGE_OFF_NOTE
from evals_app.studies.sides import LIMITS
from harnesses_app.lib.text import Json, clip, counted

# The arms are ranked by pass rate, so a score that is this far behind another arm's is pointed out.
NOTABLE_SCORE_GAP = 0.1
MOST_SCORES_NOTED = 3
MOST_CODES_NAMED = 3


def contenders(arms: Iterable[Json]) -> list[Json]:
    """The arms that could be recommended: they passed something, had no errors and were not shown to be worse."""
    return [arm for arm in arms if arm["pass_rate"] and not (arm["is_worse_than_best"] or arm["has_errors"])]


def summary(result: Json, *, is_complete: bool) -> str:
    opening = "" if is_complete else "The experiment is incomplete. "
    best, cheapest = (_arm(result, result[name]) for name in ("best", "cheapest"))
    if best is None:
        return f"{opening}The arms could not be compared."
    if not best["pass_rate"]:
        return f"{opening}No arm passed any of the cases compared."
    leaders = [arm for arm in result["arms"] if abs((arm["pass_rate"] or 0) - best["pass_rate"]) < 1e-12]
    worse = [arm for arm in result["arms"] if arm["is_worse_than_best"]]
    if len(leaders) > 1:
        sentences = [f"{_letters(leaders)} share the highest pass rate."]
    else:
        sentences = [f"{_named(best)} has the highest pass rate."]
    if worse:
        sentences.append(f"{_letters(worse)} {'is' if len(worse) == 1 else 'are'} worse, beyond noise.")
    else:
        sentences.append("No arm was shown to be worse.")
    if cheapest:
        among = _conditions_that_mattered(result["arms"])
        sentences.append(f"The cheapest arm not shown to be worse{among} is {_named(cheapest)}.")
    return opening + " ".join(sentences)


def _conditions_that_mattered(arms: Sequence[Json]) -> str:
    """An arm that was passed over for one of these may be cheaper than the one that is named."""
    others = [arm for arm in arms if not arm["is_worse_than_best"]]
    has_excluded = {
        "a known price": any(arm["cost_of_100_usd"] is None for arm in contenders(arms)),
        "no errors": any(arm["has_errors"] for arm in others),
        "some passes": any(not (arm["pass_rate"] or arm["has_errors"]) for arm in others),
    }
    conditions = [condition for condition, applies in has_excluded.items() if applies]
    return f", of those with {' and '.join(conditions)}," if conditions else ""


def reasons(result: Json, *, allows_skips: bool) -> list[str]:
    """Why the experiment is incomplete. It is complete if there is no reason."""
    found = []
    totals: Counter[str] = sum((Counter(arm["ungraded"]) for arm in result["arms"]), Counter())
    for code, limit in LIMITS.items():
        if totals[code]:
            found.append(f"Because of {limit}, {_were(totals[code])} not run.")
    ignored = {*LIMITS, FORGIVABLE_SKIP} if allows_skips else set(LIMITS)
    for arm in result["arms"]:
        codes = Counter({code: count for code, count in arm["ungraded"].items() if code not in ignored})
        if codes:
            causes = ", ".join(code for code, _ in codes.most_common(MOST_CODES_NAMED))
            found.append(
                f"In {_named(arm)}, {_were(codes.total())} not graded ({causes}), so it cannot be recommended."
            )
    if result["best"] is None:
        found.append(
            "Too little was graded: the arms are compared only on cases that all of them have a grade for."
        )
    return found


def notes(result: Json, *, allows_skips: bool, is_judge_off: bool) -> list[str]:
    arms, found = result["arms"], []
    if best := _arm(result, result["best"]):
        found += _about_the_choice(result, best)
        if result["compared"] < len(result["cases"]):
            found.append(
                f"The figures are over {result['compared']:,} of {counted(len(result['cases']), 'case')}: "
                "those that were graded in every ranked arm."
            )
        if unranked := [arm for arm in arms if arm["pass_rate"] is None]:
            found.append(f"Too few cases were graded to rank {_letters(unranked)}.")
    for judge in result["judges"]:
        own = [arm for arm in arms if judge in arm["model"].split(", ")]
        if 0 < len(own) < len(arms):
            found.append(
                f"The judge {judge} is also the model of {_letters(own)}, and may favour its own answers."
            )
    if is_judge_off:
        found.append(JUDGE_OFF_NOTE)
    if allows_skips and any(FORGIVABLE_SKIP in arm["ungraded"] for arm in arms):
        found.append(FORGIVEN_SKIPS_NOTE)
    return found


def _about_the_choice(result: Json, best: Json) -> list[str]:
    if not best["pass_rate"]:
        return []
    cheapest = _arm(result, result["cheapest"])
    chosen, found = cheapest or best, []
    if points := ceil(100 * result["missable_gap"]):
        found.append(
            f"A gap of up to {counted(points, 'point')} could have been missed: another arm's true pass rate may be "
            f"that far above {chosen['arm']}'s. More cases would narrow it."
        )
    else:
        found.append(
            f"No gap is likely to have been missed: {chosen['arm']} is clearly ahead of every ranked arm."
        )
    candidates = contenders(result["arms"])
    if unpriced := [arm for arm in candidates if arm["cost_of_100_usd"] is None]:
        effect = "which may be cheaper" if cheapest else "so no arm is named as the cheapest"
        found.append(
            f"The price is unknown for {_letters(unpriced)}, {effect}. Set a model's with `tackroom models add`."
        )
    if not candidates:
        found.append("No arm is recommended, because each one had errors or is worse than the best.")
    return found + _lower_scores(chosen, result["arms"])[:MOST_SCORES_NOTED]


def _lower_scores(chosen: Json, arms: Sequence[Json]) -> list[str]:
    found = []
    for name, own in chosen["scores"].items():
        highest, letter = max((arm["scores"].get(name, 0), arm["arm"]) for arm in arms)
        if highest - own >= NOTABLE_SCORE_GAP:
            found.append(
                f'The arms are ranked by pass rate alone. On the score "{clip(name, 60)}", {chosen["arm"]} has '
                f"{own:.2f} and {letter} has {highest:.2f}."
            )
    return found


def _arm(result: Json, letter: str | None) -> Json | None:
    return next((arm for arm in result["arms"] if arm["arm"] == letter), None)


def _named(arm: Json) -> str:
    return f"{arm['arm']} ({clip(arm['label'], 80)})"


def _letters(arms: Sequence[Json]) -> str:
    *others, last = (str(arm["arm"]) for arm in arms)
    return f"{', '.join(others)} and {last}" if others else last


def _were(trials: int) -> str:
    return f"{counted(trials, 'trial')} {'was' if trials == 1 else 'were'}"
