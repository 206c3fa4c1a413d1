"""Markdown for a pull request or a job summary: the verdict, then the worst trials."""

import re

from evals_app.grading.findings import JUDGE_SCORE
from evals_app.grading.outcomes import WORST_FIRST, Outcome
from evals_app.reports.floors import floors_in_words
from evals_app.reports.score_wording import judge_standings, mean_scores, scores_in_words
from evals_app.reports.wording import (
    VERDICTS,
    pass_rates,
    remedies,
    selection,
    spending,
    totals,
    trial_name,
    trial_warnings,
)
from harnesses_app.lib.names import with_printable_characters
from harnesses_app.lib.text import Json, clip

# GitHub refuses a comment of more than 65,536 characters.
MAX_TABLE_CHARACTERS = 40_000
MAX_MEANS_CHARACTERS = 5000


def markdown(report: Json) -> str:
    lines = [f"## Tackroom: {VERDICTS[report['exit_code']]}", "", f"**{totals(report)}.**", ""]
    lines += [
        f"- {code(pack['agent_provider_id'])} on {code(pack['model'])}" for pack in report["packs"][:20]
    ]
    lines += [re.sub("^( *)", r"\1- ", line) for line in pass_rates(report, code)]
    lines += [f"- {line}" for line in floors_in_words(report, code)]
    lines += _within_limit([f"- {line}" for line in mean_scores(report, code)])
    lines += [f"- {line}" for line in judge_standings(report, code)]
    lines += [f"- {line}" for line in spending(report)]
    lines += [f"- **Relaxed:** {relaxation['detail']}" for relaxation in report["relaxations"]]
    lines += [f"- {line}" for line in selection(report)]
    lines += [f"- Warning: {code(warning)}" for warning in trial_warnings(report)]
    lines += [f"- {line}" for line in remedies(report)]
    lines += ["", "| Outcome | Agent | Case | Score | Reason |", "|---|---|---|---|---|"]
    size = 0
    for shown, entry in enumerate(
        sorted(report["results"], key=lambda entry: WORST_FIRST.index(entry["outcome"]))
    ):
        lines.append(_row(entry, report["repeat"]))
        size += len(lines[-1])
        if size > MAX_TABLE_CHARACTERS:
            lines[-1:] = ["", f"… and {report['count'] - shown:,} more trials, in the JSON report."]
            break
    return "\n".join([*lines, "", f"Run `{report['run_id']}`", ""])


def _within_limit(means: list[str]) -> list[str]:
    size = 0
    for shown, line in enumerate(means):
        size += len(line)
        if size > MAX_MEANS_CHARACTERS:
            return [*means[:shown], "- More mean scores are in the JSON report."]
    return means


def _scores(entry: Json) -> str:
    # The report of a server on an earlier release has only the judge's score.
    scores = entry.get("scores", {})
    if scores.keys() - {JUDGE_SCORE}:
        return scores_in_words(scores, code)
    score = scores.get(JUDGE_SCORE, (entry["eval"] or {}).get("score"))
    return "" if score is None else f"{score:g}"


def _row(entry: Json, repeats: int) -> str:
    outcome = Outcome.PASS if entry["outcome"] == Outcome.PASS else f"**{entry['outcome']}**"
    cells = [
        outcome
        + (f" ({entry['error_code']})" if entry["error_code"] else "")
        + (", reused" if entry.get("reused_from") else ""),
        code(entry["agent_provider_id"]),
        code(trial_name(entry, repeats)),
        _scores(entry),
        code(entry["error"] or ""),
    ]
    return f"| {' | '.join(cells)} |"


def code(text: str) -> str:
    """A code span: the one place where links, images, HTML and @mentions stay text."""
    text = clip(" ".join(with_printable_characters(text[:1000]).split()), 500)
    if not text:
        return ""
    # A backslash before the escape would free the bar again, and split the table cell.
    text = text.replace("\\|", "\\ |").replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
