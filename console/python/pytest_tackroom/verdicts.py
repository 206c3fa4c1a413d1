"""From a run's report to what pytest shows for each case, and for the run."""

import io
from collections import defaultdict
from contextlib import redirect_stdout
from textwrap import indent
from typing import Literal, TypedDict

from evals_app.reports.terminal import Display, grades_in_words
from evals_app.statistics.policy import FAILURE_RELAXATIONS
from harnesses_app.lib.text import Json, counted
from harnesses_app.management.terminal import escape_controls
from harnesses_app.runtime.remedies import Place, remedy_for

MOST_TRIALS_SHOWN = 3


class Verdict(TypedDict):
    outcome: Literal["pass", "fail", "error"]
    # Why it did not pass. The first line is the one in pytest's short summary.
    text: str
    seconds: float
    # For JUnit XML.
    properties: list[tuple[str, str]]


def no_verdict(reason: str) -> Verdict:
    return Verdict(outcome="error", text=escape_controls(reason), seconds=0, properties=[])


def verdicts_of(report: Json, cases: list[Json]) -> dict[str, Verdict]:
    """The verdict on each of the listed cases that the report has trials of, by the case's id."""
    trials = defaultdict(list)
    for trial in report["results"]:
        trials[trial["agent_provider_id"], trial["scenario_id"]].append(trial)
    return {
        case["id"]: _verdict(case, found)
        for case in cases
        if (found := trials[case["agent_provider_id"], case["scenario_id"]])
    }


def _verdict(case: Json, trials: list[Json]) -> Verdict:
    """The same rule as for the run's exit code: a failure comes first, and then whatever was not graded."""
    failures = [trial for trial in trials if trial["outcome"] == "fail" and not _is_forgiven(trial)]
    ungraded = [trial for trial in trials if trial["outcome"] not in ("pass", "fail")]
    verdict = Verdict(
        outcome="pass",
        text="",
        seconds=sum(trial["duration_ms"] for trial in trials) / 1000,
        properties=_properties(trials),
    )
    if failures or ungraded:
        verdict["outcome"] = "fail" if failures else "error"
        verdict["text"] = escape_controls(_explanation(case, failures + ungraded, trials))
    return verdict


def _is_forgiven(trial: Json) -> bool:
    return any(kind in FAILURE_RELAXATIONS for kind in trial["relaxed"])


def _properties(trials: list[Json]) -> list[tuple[str, str]]:
    properties = [("run_id", trials[0]["run_id"]), ("model", trials[0]["model"])]
    properties.append(("passes", f"{_passes(trials)}/{len(trials)}"))
    properties += [
        ("relaxed", kind) for kind in sorted({kind for trial in trials for kind in trial["relaxed"]})
    ]
    scores = defaultdict(list)
    for trial in trials:
        for name, score in trial["scores"].items():
            scores[name].append(score)
    return properties + [(f"score.{name}", f"{sum(each) / len(each):g}") for name, each in scores.items()]


def _passes(trials: list[Json]) -> int:
    return sum(trial["outcome"] == "pass" for trial in trials)


def _explanation(case: Json, at_fault: list[Json], trials: list[Json]) -> str:
    headline = _reason(at_fault[0])
    if len(trials) > 1:
        headline = f"{_passes(trials):,} of {counted(len(trials), 'trial')} passed. {headline}"
    parts = [headline, _section("Task", case["task_excerpt"])]
    for trial in at_fault[:MOST_TRIALS_SHOWN]:
        if len(trials) > 1:
            parts.append(f"Trial {trial['repeat']}: {_reason(trial)}")
        if trial["output_excerpt"] or trial["outcome"] == "fail":
            parts.append(_section("Answer", trial["output_excerpt"] or "(empty)"))
        if grades := grades_in_words(trial):
            parts.append(_section("Checks", "\n".join(grades)))
    if len(at_fault) > MOST_TRIALS_SHOWN:
        parts.append(
            f"The run has {counted(len(at_fault) - MOST_TRIALS_SHOWN, 'more trial')} that did not pass."
        )
    remedies = (remedy_for(trial["error_code"], Place.TERMINAL) for trial in at_fault)
    parts += dict.fromkeys(filter(None, remedies))
    return "\n\n".join(parts)


def _reason(trial: Json) -> str:
    if trial["outcome"] == "fail":
        return str(trial["error"])
    return f"Not graded ({trial['error_code']}): {trial['error']}"


def _section(title: str, text: str) -> str:
    return f"{title}:\n{indent(text.strip(), '    ')}"


def summary_lines(report: Json, server: str) -> list[str]:
    """The lines that `tackroom run` ends with, after the run's warnings."""
    with redirect_stdout(io.StringIO()) as printed:
        Display(report["repeat"], server=server).summary(report)
    warnings = [escape_controls(f"Warning: {warning}") for warning in report["warnings"]]
    return [*warnings, *printed.getvalue().strip().splitlines(), f"Report: {report['report_path']}"]
