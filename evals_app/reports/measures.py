"""A comparison's scores, cost and latency, as rows of a table."""

from collections.abc import Callable

from evals_app.reports.wording import dollars
from evals_app.studies.changes import limit_in_words
from harnesses_app.lib.text import Json, counted

# A measure's title, its value on each side, and the change.
Row = tuple[str, str, str, str]
MOST_SCORES_SHOWN = 25
_LIMIT_STATES = {
    "exceeded": "beyond the limit of {}",
    "undecided": "beyond the limit of {}, but may be noise",
    "within": "within the limit of {}",
    "unchecked": "the limit of {} was not checked",
}


def measure_rows(result: Json, name: Callable[[str], str]) -> list[Row]:
    """If there are too many scores to show, those that block or clearly changed come first."""
    scores = [each for each in result["measures"] if each["kind"] == "score"]
    others = [each for each in result["measures"] if each["kind"] != "score"]
    if len(scores) > MOST_SCORES_SHOWN:
        scores.sort(
            key=lambda each: (
                not each["is_blocking"],
                each["limit_state"] != "undecided",
                not each["is_clear"],
            )
        )
    rows = [measure_row(each, result, name) for each in scores[:MOST_SCORES_SHOWN]]
    if hidden := len(scores[MOST_SCORES_SHOWN:]):
        rows.append(("Other scores", "", "", f"{hidden:,} more, in the JSON report"))
    return rows + [measure_row(each, result, name) for each in others]


def measure_row(measure: Json, result: Json, name: Callable[[str], str] = str) -> Row:
    kind, values = measure["kind"], [measure["baseline"], measure["candidate"]]
    if kind == "score":
        title = f"Score {name(measure['name'])}"
        shown = ["" if value is None else f"{value:.2f}" for value in values]
    elif kind == "cost":
        title = "Cost of 100 trials"
        if not measure["cases"]:
            # One side's may still be known.
            values = [result[side]["cost_per_trial_usd"] for side in ("baseline", "candidate")]
        shown = ["unknown" if value is None else dollars(100 * value) for value in values]
    else:
        title = "Latency, with the judge's time" if measure["includes_judge"] else "Latency"
        shown = ["" if value is None else f"{value:,.0f} ms" for value in values]
    parts = [_change(measure, result["compared"])]
    if measure["limit_state"]:
        parts.append(_limit(measure))
    return title, shown[0], shown[1], "; ".join(parts)


def _change(measure: Json, compared: int) -> str:
    if not measure["cases"]:
        return f"not compared, because {measure['problem']}"
    if measure["change"] is None:
        return "no longer free"
    pattern = "{:+.2f}" if measure["kind"] == "score" else "{:+,.0%}"
    words = _signed(pattern, measure["change"])
    if measure["interval"]:
        low, high = (_signed(pattern, end) for end in measure["interval"])
        words += f" (95% interval {low} to {high})"
    elif measure["kind"] != "cost" or measure["candidate"]:
        words += f" (too few {'cases' if measure['cases'] == 1 else 'trials'} for an interval)"
    if measure["cases"] < compared:
        words += f", over {counted(measure['cases'], 'case')}"
    if measure["problem"]:
        words += f"; in others, {measure['problem']}"
    return words


def _signed(pattern: str, number: float) -> str:
    """What rounds to zero has no minus sign."""
    return pattern.format(round(number, 2) + 0.0)


def _limit(measure: Json) -> str:
    state, limit = measure["limit_state"], limit_in_words(measure["kind"], measure["limit"])
    if state == "within":
        direction = -1 if measure["kind"] == "score" else 1
        if direction * measure["change"] > measure["limit"]:
            return f"too few milliseconds to break the limit of {limit}"
        if any(round(direction * end, 9) > measure["limit"] for end in measure["interval"] or ()):
            return f"within the limit of {limit}, though the interval is not"
    return _LIMIT_STATES[state].format(limit)
