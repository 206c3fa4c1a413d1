"""A run's agreement with people, as lines of text."""

from collections.abc import Iterator

from evals_app.reports.columns import aligned, one_line
from harnesses_app.lib.text import Json, clip, counted, percent_in_words

MOST_ROWS = 20
MOST_SCENARIOS_NAMED = 3
QUOTED_CHARACTERS = 200


def kappa_in_words(kappa: float | None) -> str:
    """What Cohen's kappa says, after the bands that are commonly used for it."""
    if kappa is None:
        return "every verdict and label is the same"
    for least, words in ((0.8, "very good"), (0.6, "good"), (0.4, "moderate"), (0.2, "weak")):
        if kappa >= least:
            return words
    return "little or no better than chance"


def rubric_name(rubric: Json) -> str:
    """A rubric has no name of its own, so it goes by its scenarios."""
    ids = list(dict.fromkeys(scenario["id"] for scenario in rubric["scenarios"]))
    more = len(ids) - MOST_SCENARIOS_NAMED
    return (", ".join(ids[:MOST_SCENARIOS_NAMED]) or "unknown") + (f" and {more:,} more" if more > 0 else "")


def breakdowns(document: Json) -> Iterator[tuple[str, list[tuple[str, Json]]]]:
    """Each way to split the run that says more than the whole does: its title, and its parts with their names."""
    if document["criteria"]:
        yield "Criterion", [(each["criterion"], each) for each in document["criteria"]]
    if len(document["packs"]) > 1:
        yield "Pack", [(each["pack"], each) for each in document["packs"]]
    if len(document["rubrics"]) > 1:
        yield "Rubric", [(rubric_name(each), each) for each in document["rubrics"]]


def agreement_lines(document: Json) -> list[str]:
    lines = [document["summary"], *(f"Warning: {warning}" for warning in document["warnings"])]
    if document["agreement"] is not None:
        lines += ["", *aligned(_figures(document))]
    if standing := document["judge_standing"]:
        lines += ["", f"Standing over all runs: {standing['text']}"]
    if document["notes"]:
        lines += ["", *document["notes"]]
    for title, parts in breakdowns(document):
        headings = [title, "Agreed", "Kappa", "Passes bad", "Fails good", "Judge's rate", "Corrected"]
        lines += ["", *aligned([headings, *(_row(name, part) for name, part in parts[:MOST_ROWS])])]
        if len(parts) > MOST_ROWS:
            lines.append(f"… and {len(parts) - MOST_ROWS:,} more, which --json gives.")
    if count := document["disagreement_count"]:
        lines += ["", f"{counted(count, 'disagreement')}:"]
        for each in document["disagreements"]:
            lines += _disagreement(each)
        if more := count - len(document["disagreements"]):
            lines.append(f"  … and {more:,} more. Use --limit and --offset to list them.")
    return lines


def _rate(rate: float | None, otherwise: str = "-") -> str:
    return otherwise if rate is None else percent_in_words(rate)


def _corrected(part: Json) -> str:
    if part["labels_needed"]:
        return f"needs {counted(part['labels_needed'], 'more label')}"
    if part["interval"] is None:
        return "-"
    low, high = part["interval"]
    words = _rate(part["corrected_pass_rate"])
    return words if low == high else f"{words} (95% interval {_rate(low)} to {_rate(high)})"


def _figures(document: Json) -> list[list[str]]:
    kappa, agreed = document["kappa"], f"{document['agreed']:,} of {document['labelled']:,}"
    return [
        ["Labelled", f"{document['labelled']:,} of {counted(document['judged'], 'judged trial')}"],
        ["Agreement", f"{_rate(document['agreement'])} ({agreed} before weighting)"],
        ["Kappa", f"{'undefined' if kappa is None else f'{kappa:.2f}'} ({kappa_in_words(kappa)})"],
        ["Passes bad answers", _rate(document["false_pass_rate"], "unknown, since no label is a fail")],
        ["Fails good answers", _rate(document["false_fail_rate"], "unknown, since no label is a pass")],
        ["Judge's pass rate", _rate(document["judge_pass_rate"])],
        ["Corrected pass rate", _corrected(document)],
    ]


def _row(name: str, part: Json) -> list[str]:
    return [
        clip(one_line(name), 40) + ("" if part["can_fail"] else " (cannot fail)"),
        f"{part['agreed']:,} of {part['labelled']:,}" if part["labelled"] else "-",
        "-" if part["kappa"] is None else f"{part['kappa']:.2f}",
        *(_rate(part[key]) for key in ("false_pass_rate", "false_fail_rate", "judge_pass_rate")),
        _corrected(part),
    ]


def _disagreement(each: Json) -> list[str]:
    about = f", {each['criterion']}" if each["criterion"] else ""
    verdicts = f"the judge says {each['judge_verdict']}, the label says {each['label']}"
    chosen = "" if each["is_in_sample"] else " (not in the sample)"
    lines = [f"  {each['pack']}/{each['case']}{about}: {verdicts}{chosen}"]
    for title, key in (("task", "task"), ("answer", "answer"), ("judge", "judge_reason"), ("note", "note")):
        if each[key]:
            lines.append(f"    {title}: {clip(one_line(each[key]), QUOTED_CHARACTERS)}")
    return [*lines, f"    trial: {each['trial_id']}"]
