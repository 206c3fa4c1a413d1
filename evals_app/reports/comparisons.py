"""A comparison, as lines of text, as Markdown and as JUnit."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement

from evals_app.reports.junit import as_xml
from evals_app.reports.markdown import MAX_TABLE_CHARACTERS, code
from evals_app.reports.measures import Row, measure_row, measure_rows
from evals_app.reports.score_wording import study_standing
from evals_app.reports.wording import dollars, rate_in_words
from evals_app.statistics.exact import is_significant
from evals_app.statistics.gate import LEVEL, Pair
from evals_app.statistics.intervals import PassCount
from evals_app.studies.conclusion import LISTS, as_sentence, coverage_in_words, p_in_words
from evals_app.studies.sides import SIDE_NAMES
from harnesses_app.lib.names import with_printable_characters
from harnesses_app.lib.text import Json, clip

TITLES = {
    "regressed": "Regressed",
    "fixed": "Fixed",
    "suspect": "Suspect",
    "within_noise": "Fell, but too little to tell from chance",
    "ungraded": "Not graded",
    "still_failing": "Still failing",
    "new": "New",
    "checks_changed": "Not compared, because the checks or the judge differ",
    "removed": "Removed",
    "lower": "Lower, which may be chance",
    "cleared": "Fell at first, but not on fresh trials",
    "no_lower": "Not always passing, but no lower than before",
}
# A candidate that is worse is told by what fell, whether or not a case shows it alone.
_TITLES_WHEN_WORSE = {"regressed": "Regressed", "suspect": "Suspect", "fell": "Fell"} | TITLES
_FALLS = ("regressed", "suspect", "fell", "within_noise", "lower")
MOST_LISTED = 25


def sections(result: Json) -> list[tuple[str, list[Json]]]:
    """Each title with its cases. Where they fell, the largest fall is first."""
    is_worse = result["verdict"] == "worse"
    titles = _TITLES_WHEN_WORSE if is_worse else TITLES
    found: dict[str, list[Json]] = {name: [] for name in titles}
    for case in result["cases"]:
        if name := _section(case):
            found["fell" if is_worse and name in ("within_noise", "lower") else name].append(case)
    return [
        (titles[name], sorted(cases, key=lambda case: -fall_of(case)) if name in _FALLS else cases)
        for name, cases in found.items()
        if cases
    ]


def _section(case: Json) -> str | None:
    """The state says what the gate made of a case. The title must also be true of the tallies beside it."""
    listed = LISTS[case["state"]]
    if listed == "suspect" and not case["is_blocking"]:
        return "within_noise"
    if listed == "cleared":
        fresh = (case[f"{side}_recheck"] or case[side] for side in SIDE_NAMES)
        return "lower" if Pair(*map(_pooled, fresh)).drop > 0 else listed
    if listed == "still_failing":
        if fall_of(case) > 0:
            return "lower"
        return "no_lower" if _pooled(case["candidate"], case["candidate_recheck"]).passes else listed
    return listed


def fall_of(case: Json) -> float:
    """How far its pass rate fell, over all its trials."""
    return Pair(*(_pooled(case[side], case[f"{side}_recheck"]) for side in SIDE_NAMES)).drop


def _pooled(*tallies: Json | None) -> PassCount:
    return PassCount(*(sum(tally[name] for tally in tallies if tally) for name in ("passes", "trials")))


def is_worse_on_passes(result: Json) -> bool:
    """Whether it is worse for a reason that `explain` can look into, and not only for a limit on a score, cost or time."""
    if result["verdict"] != "worse":
        return False
    has_exceeded_limit = any(measure["is_blocking"] for measure in result.get("measures", ()))
    return not has_exceeded_limit or bool(result["regressed"]) or is_significant(result["p_worse"], LEVEL)


def case_in_words(case: Json) -> str:
    first = [_tally_in_words(case[side]) for side in SIDE_NAMES if case[side]]
    words = " → ".join(first)
    if case["baseline_recheck"] or case["candidate_recheck"]:
        fresh = [_tally_in_words(case[f"{side}_recheck"] or case[side]) for side in SIDE_NAMES]
        words += ", then " + " → ".join(fresh)
    if case["p_value"] is not None:
        words += f" ({p_in_words(case['p_value'])})"
    if LISTS[case["state"]] == "suspect":
        words += f", {case['state']}"
    return words


def _tally_in_words(tally: Json | None) -> str:
    if not tally:
        return ""
    passes, ungraded = f"{tally['passes']}/{tally['trials']}", f"{tally['ungraded']} not graded"
    if not tally["ungraded"]:
        return passes
    return f"{passes} ({ungraded})" if tally["trials"] else ungraded


def figures(result: Json, name: Callable[[str], str] = str) -> list[Row]:
    """Each measure's name, its value on each side, and the change. `name` makes a score's name safe."""
    if not result["compared"]:
        return []
    before, after = result["baseline"], result["candidate"]
    old_rate, new_rate = (rate_in_words(side["pass_rate"], *side["interval"]) for side in (before, after))
    points = 100 * (after["pass_rate"] - before["pass_rate"])
    coverage = coverage_in_words(result["compared"], len(result["cases"]))
    costs = before["cost_per_trial_usd"], after["cost_per_trial_usd"]
    pass_rate = ("Pass rate", old_rate, new_rate, f"{points:+.0f} points, {coverage}")
    if "measures" in result:
        return [pass_rate, *measure_rows(result, name)]
    # The result of an earlier release has only these.
    return [
        pass_rate,
        _figure("Cost of 100 trials", *costs, show=lambda cost: dollars(100 * cost)),
        _figure("Median time", before["median_ms"], after["median_ms"], show=lambda ms: f"{ms:,.0f} ms"),
    ]


def _figure(title: str, before: float | None, after: float | None, *, show: Callable[[float], str]) -> Row:
    old, new = ("unknown" if value is None else show(value) for value in (before, after))
    change = f"{after / before - 1:+.0%}" if before and after is not None else ""
    return title, old, new, change


def side_in_words(side: Json) -> str:
    return f"{side['label']} ({', '.join(side['models'])} on {', '.join(side['harnesses'])})"


def remarks(result: Json) -> list[str]:
    """The sentences that qualify the verdict, without those that the summary already holds."""
    others = [
        as_sentence(f"Also, {reason}") for reason in result["reasons"] if reason not in result["summary"]
    ]
    return [*others, *result.get("notes", ())]


def _row_in_words(row: Row) -> str:
    title, before, after, change = row
    values = before and f"{before} → {after}"
    return f"{title}: {', '.join(filter(None, [values, change]))}"


def comparison_lines(result: Json, *, verbose: bool = False) -> list[str]:
    lines = remarks(result)
    for title, cases in sections(result):
        shown = cases if verbose else cases[:MOST_LISTED]
        lines += ["", f"{title}:"]
        for case in shown:
            lines.append(f"  {case['name']}  {case_in_words(case)}")
            if case["reason"] and (verbose or case["is_blocking"]):
                lines.append(f"      {clip(case['reason'], 300)}")
        if len(shown) < len(cases):
            lines.append(f"  … and {len(cases) - len(shown):,} more")
    lines += [
        "",
        *(_row_in_words(row) for row in figures(result)),
        *study_standing(result),
    ]
    return lines + [
        f"{name.title()}: {side_in_words(result[name])}, {result[f'{name}_run_id']}"
        for name in ("baseline", "candidate")
    ]


def comparison_markdown(result: Json) -> str:
    lines = [f"## Tackroom: {result['verdict'].replace('_', ' ')}", "", f"**{plain(result['summary'])}**", ""]
    lines += [f"- {plain(remark)}" for remark in (*remarks(result), *study_standing(result))]
    for title, cases in sections(result):
        rows = [
            f"| {code(c['name'])} | {case_in_words(c)} | {code(clip(c['reason'] or '', 200))} |"
            for c in cases[:MOST_LISTED]
        ]
        if sum(map(len, lines + rows)) > MAX_TABLE_CHARACTERS:
            rows = []
        lines += [
            "",
            f"### {title} ({len(cases):,})",
            "",
            "| Case | Baseline → candidate | Reason |",
            "|---|---|---|",
            *rows,
        ]
        if len(rows) < len(cases):
            lines += ["", f"… and {len(cases) - len(rows):,} more, in the JSON report."]
    lines += ["", "| | Baseline | Candidate | Change |", "|---|---|---|---|"]
    lines.append(
        "| Side | {} | {} | |".format(
            *(code(side_in_words(result[name])) for name in ("baseline", "candidate"))
        )
    )
    lines += [f"| {' | '.join(row)} |" for row in figures(result, code)]
    return "\n".join(
        [*lines, "", f"Runs `{result['baseline_run_id']}` and `{result['candidate_run_id']}`", ""]
    )


def plain(text: str) -> str:
    """A sentence with names in it, as text. The zero-width space stops mentions and bare links."""
    printable = with_printable_characters(clip(text, 1000))
    escaped = re.sub(r"[\\`*_\[\]<>&|~$!]", r"\\\g<0>", printable)
    return (
        escaped.replace("@", "@\u200b")
        .replace("#", "#\u200b")
        .replace("://", ":\u200b//")
        .replace("www.", "www\u200b.")
    )


def comparison_junit(result: Json) -> str:
    """A test for the verdict, each limit and each case. Only what blocks is red, so a known failure is not."""
    suite = Element("testsuite", name="comparison")
    verdict = SubElement(suite, "testcase", classname="comparison", name="verdict")
    tag = {"worse": "failure", "incomplete": "error"}.get(result["verdict"])
    said = (
        SubElement(verdict, tag, message=result["summary"], type=result["verdict"])
        if tag
        else SubElement(verdict, "system-out")
    )
    said.text = "\n".join([result["summary"], *comparison_lines(result)])
    for measure in result.get("measures", ()):
        if measure["limit_state"]:
            _add_limit(suite, measure, result)
    for case in result["cases"]:
        test = SubElement(suite, "testcase", classname=case["pack"], name=case["case"])
        message = f"{case['state'].replace('_', ' ')}: {case_in_words(case)}"
        if case["is_blocking"]:
            SubElement(
                test,
                "failure" if case["state"] == "regressed" else "error",
                message=message,
                type=case["state"],
            ).text = case["reason"]
        elif case["state"] in ("still_failing", "removed", "ungraded", "unconfirmed"):
            SubElement(test, "skipped", message=message)
    counted_tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {name: str(len(list(suite.iter(tag)))) for name, tag in counted_tags.items()}
    suite.attrib |= counts
    root = Element("testsuites", {"name": "tackroom", **counts})
    root.append(suite)
    return as_xml(root)


def _add_limit(suite: Element, measure: Json, result: Json) -> None:
    name = f"score {measure['name']}" if measure["kind"] == "score" else measure["kind"]
    test = SubElement(suite, "testcase", classname="comparison.limits", name=name)
    state, message = measure["limit_state"], _row_in_words(measure_row(measure, result))
    if state == "within":
        SubElement(test, "system-out").text = message
    elif measure["is_blocking"]:
        SubElement(test, "failure" if state == "exceeded" else "error", message=message, type=state)
    else:
        SubElement(test, "skipped", message=message)
