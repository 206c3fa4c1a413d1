"""A health check as JSON, in files and on the terminal."""

import re
from collections import Counter
from pathlib import Path

from evals_app.grading.outcomes import Outcome
from evals_app.health.checkup import Checkup
from evals_app.reports import files
from evals_app.reports.document import relaxations, totals_json
from evals_app.reports.terminal import Display
from evals_app.reports.wording import remedies, spending, totals
from harnesses_app.lib.text import Json, clip_bytes
from harnesses_app.runtime.remedies import Place
from harnesses_app.runtime.usage import Usage

# The skips that --allow-skips forgives.
FORGIVABLE = ("no_credentials", "skip_live", "not_callable")
_RELAXATIONS = {
    "allow_skips": "--allow-skips forgave {} that could not be called",
    "judge_off": "the judge was off, so the rubric was not applied to {}",
    "no_checks": "{} passed with no check that could fail",
    "not_opened": "the model or function of {} was not loaded",
    "max_agents": "--harness-max-agents left out {}",
}


def health_report(checkup: Checkup) -> Json:
    results, run = checkup.results, checkup.run_report or {}
    outcomes = Counter(result.outcome for result in results)
    relaxed = Counter(kind for result in results for kind in result.findings.relaxed)
    relaxed["max_agents"] = checkup.selection.left_out
    if checkup.options.allow_skips and outcomes[Outcome.SKIP] < len(results):
        relaxed["allow_skips"] = sum(
            f.outcome == Outcome.SKIP and f.error_code in FORGIVABLE for f in results
        )
    return {
        "timestamp": checkup.started_at.isoformat(),
        **totals_json(outcomes, relaxed),
        "tier": checkup.selection.tier.value,
        "run_id": run.get("run_id"),
        **{name: run.get(name, Usage().as_json()) for name in ("usage", "judge_usage")},
        "relaxations": relaxations(relaxed, _RELAXATIONS, "agent"),
        "warnings": [*map(str, checkup.selection.doubts), *run.get("warnings", ())],
        "results": [result.as_json() for result in results],
    }


def write_reports(report: Json) -> Path:
    """The batch's file, whose path is returned, and one for each agent."""
    stamp = files.stamp_now()
    path = files.write_new_json(report, f"batch_{stamp}")
    for result in report["results"]:
        # An id may hold any character, and must not lead out of the folder.
        folder = clip_bytes(re.sub(r"^\.|[^\w.-]", "_", result["provider_id"]), 200)
        files.write_new_json(result, f"{stamp}_{result['tier']}", folder)
    return path


class HealthDisplay(Display):
    def _title(self, entry: Json) -> str:
        return f"{entry['provider_id']} tier={entry['tier']} profile={entry['profile']}"

    def summary(self, report: Json) -> None:
        details = [f"Warning: {warning}" for warning in report["warnings"] if ": warning: " not in warning]
        details += spending(report) + remedies(report, Place.CHAT)
        if report["tier"] == "static":
            details.append(
                "No model was called. For that, add --harness-tier connectivity, smoke or capability."
            )
        if report["run_id"]:
            details.append(f"Run: {report['run_id']}")
        self._conclude(report, f"{totals(report, 'agent')}, at the {report['tier']} tier", details)
