"""An experiment, as lines of text and as Markdown."""

from collections import Counter
from collections.abc import Callable, Sequence

from evals_app.reports.columns import aligned, one_line
from evals_app.reports.comparisons import plain
from evals_app.reports.markdown import code
from evals_app.reports.prices import price
from evals_app.reports.score_wording import rounded, study_standing
from evals_app.reports.wording import dollars
from evals_app.trials.figures import total_cost
from harnesses_app.lib.text import Json, clip, counted, duration_in_words, percent_in_words
from harnesses_app.runtime.remedies import Place, remedy_for

MOST_SCORE_COLUMNS = 6
MOST_CASES_LISTED = 10


def score_names(result: Json) -> list[str]:
    """The scores that get a column."""
    return _all_score_names(result)[:MOST_SCORE_COLUMNS]


def _all_score_names(result: Json) -> list[str]:
    return sorted({name for arm in result["arms"] for name in arm["scores"]})


def standings(arm: Json) -> list[str]:
    """The words that stand beside an arm."""
    words = {
        "best": arm["is_best"] and arm["pass_rate"],
        "recommended": arm["is_cheapest"],
        "worse": arm["is_worse_than_best"],
        "errors": arm["has_errors"],
        "not ranked": arm["pass_rate"] is None,
    }
    return [word for word, applies in words.items() if applies]


def remarks(result: Json, place: Place = Place.TERMINAL) -> list[str]:
    """Why it is incomplete, what to do about that, and what else to keep in mind."""
    codes: Counter[str] = sum((Counter(arm["ungraded"]) for arm in result["arms"]), Counter())
    remedies = [f"{name}: {advice}" for name, _ in codes.most_common() if (advice := remedy_for(name, place))]
    return [*result["reasons"], *remedies, *result["notes"]]


def footnote(result: Json) -> str:
    """What the table's figures are over, and what the whole experiment cost."""
    sentences = [f"Over {counted(result['compared'], 'case')}. Costs and times are the agent's alone."]
    if result["judges"]:
        sentences.append(f"Every arm was judged by {', '.join(result['judges'])}.")
    names = ("cost_usd", "judge_cost_usd", "user_cost_usd")
    if (spent := total_cost(arm[name] for arm in result["arms"] for name in names)) is not None:
        sentences.append(f"The whole experiment cost {dollars(spent)}.")
    if (more := len(_all_score_names(result)) - MOST_SCORE_COLUMNS) > 0:
        sentences.append(f"The JSON report has {counted(more, 'more score')}.")
    return " ".join(sentences)


def _table(result: Json, name: Callable[[str], str]) -> list[list[str]]:
    """The headings, and a row for each arm. `name` makes a user's text safe for the format."""
    scores = score_names(result)
    headings = ["Pass rate", "95% interval", *map(name, scores), "Cost of 100", "Median", "p95"]
    rows = [["Arm", "Setup", *headings, "Standing"]]
    for arm in result["arms"]:
        figures = ["-"] * len(headings)
        if arm["pass_rate"] is not None:
            figures = [
                percent_in_words(arm["pass_rate"]),
                " to ".join(map(percent_in_words, arm["interval"])),
                *(rounded(arm["scores"][each]) if each in arm["scores"] else "-" for each in scores),
                price(arm["cost_of_100_usd"]),
                duration_in_words(arm["median_ms"]),
                duration_in_words(arm["p95_ms"]),
            ]
        rows.append([arm["arm"], name(arm["label"]), *figures, ", ".join(standings(arm))])
    return rows


def _disagreements(result: Json, name: Callable[[str], str], most: int | None) -> tuple[list[list[str]], int]:
    """A table of the cases on which the arms differ most, and the number of all on which they differ."""
    cases = [case for case in result["cases"] if case["spread"]]
    rows = [["Case", *(arm["arm"] for arm in result["arms"])]]
    for case in cases[:most]:
        cells = (f"{cell['passes']}/{cell['trials']}" if cell["trials"] else "-" for cell in case["arms"])
        rows.append([name(case["name"]), *cells])
    return rows, len(cases)


def _disagreements_title(listed: int, count: int) -> str:
    title = f"The arms disagree on {counted(count, 'case')}"
    return f"{title}, and most on these" if listed < count else title


def experiment_lines(result: Json, *, verbose: bool = False) -> list[str]:
    lines = ["", *aligned(_table(result, one_line)), footnote(result), *study_standing(result)]
    lines += ["", *remarks(result)]
    rows, count = _disagreements(result, one_line, None if verbose else MOST_CASES_LISTED)
    if count:
        lines += ["", f"{_disagreements_title(len(rows) - 1, count)}:", *aligned(rows)]
    return [*lines, "", *(f"{arm['arm']}: {arm['run_id']}" for arm in result["arms"])]


def experiment_markdown(result: Json) -> str:
    lines = ["## Tackroom: experiment", "", f"**{plain(result['summary'])}**", ""]
    lines += [*_markdown_table(_table(result, code)), "", plain(footnote(result)), ""]
    lines += [f"- {plain(remark)}" for remark in (*remarks(result), *study_standing(result))]
    rows, count = _disagreements(result, lambda name: code(clip(name, 200)), MOST_CASES_LISTED)
    if count:
        lines += ["", f"### {_disagreements_title(len(rows) - 1, count)}", "", *_markdown_table(rows)]
    return "\n".join([*lines, "", f"Experiment `{result['experiment_id']}`", ""])


def _markdown_table(rows: Sequence[Sequence[str]]) -> list[str]:
    headings, *body = (f"| {' | '.join(row)} |" for row in rows)
    return [headings, "|" + "---|" * len(rows[0]), *body]
