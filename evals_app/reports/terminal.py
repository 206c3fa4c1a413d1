"""A run on the terminal: a line per trial as it is stored, then the summary."""

import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self, TextIO

from evals_app.grading.findings import Check, Judgement
from evals_app.grading.outcomes import Outcome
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
from harnesses_app.lib.text import Json, counted, quoted
from harnesses_app.management.terminal import escape_controls, paint
from harnesses_app.runtime.remedies import Place

if TYPE_CHECKING:
    from rich.progress import Progress

_MARKS = {
    Outcome.PASS: ("OK", "green"),
    Outcome.FAIL: ("FAIL", "red"),
    Outcome.ERROR: ("ERROR", "purple"),
    Outcome.SKIP: ("SKIP", "yellow"),
}
_VERDICT_COLOURS = {0: "green", 1: "red", 3: "yellow"}
# Above this, a terminal shows passes in the progress bar alone.
MOST_PASSES_LISTED = 100
PROGRESS_LINE_S = 5
REPEAT_REASON_S = 60
MOST_CASES_NAMED = 5
_UNANSWERED_IN_REGRADE = {"no_answer", "task_changed", "no_credentials"}


class Display:
    """Failures go to stderr and the rest to stdout, unless stdout is kept for JSON."""

    def __init__(
        self, repeats: int, *, verbose: bool = False, keeps_stdout_clear: bool = False, server: str = ""
    ) -> None:
        self._server = server
        self._progress_said = (0, 0.0)
        self._waiting_reason: str | None = None
        self._reasons_said_at: dict[str, float] = {}
        self._repeats = repeats
        self._verbose = verbose
        self._keeps_stdout_clear = keeps_stdout_clear
        self._bar: Progress | None = None
        self._lists_passes = True
        self._outcomes: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def start_progress(self, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            MofNCompleteColumn,
            Progress,
            TimeElapsedColumn,
            TimeRemainingColumn,
        )

        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            "{task.description}",
        )
        console = Console(stderr=True, soft_wrap=True)
        # Lines for a terminal pass through the bar, which redraws itself below them.
        self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
        self._bar.add_task("", total=total, completed=done)
        self._bar.start()
        self._lists_passes = self._verbose or total <= MOST_PASSES_LISTED or not sys.stdout.isatty()

    def progress(self, done: int, total: int) -> None:
        """For work that is known only by its totals: a bar on a terminal, and now and then a line elsewhere."""
        if self._bar is None:
            self.start_progress(done, total)
        said, said_at = self._progress_said
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif done != said and time.monotonic() - said_at >= PROGRESS_LINE_S:
            self._progress_said = (done, time.monotonic())
            print(f"{done:,} of {counted(total, 'trial')} done", file=sys.stderr, flush=True)

    def waiting(self, reason: str | None) -> None:
        """Say why the run is being held back, or that it no longer is."""
        if reason == self._waiting_reason:
            return
        self._waiting_reason = reason
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=self._description())
        now = time.monotonic()
        # A run at a provider's limit starts and stops waiting again and again.
        if reason and now - self._reasons_said_at.get(reason, -REPEAT_REASON_S) >= REPEAT_REASON_S:
            self._reasons_said_at[reason] = now
            print(escape_controls(f"Waiting: {reason}"), file=sys.stderr, flush=True)

    def _description(self) -> str:
        """The words beside the progress bar."""
        parts = [
            f"{count:,} {outcome}" for outcome, count in self._outcomes.items() if outcome != Outcome.PASS
        ]
        if self._waiting_reason:
            from rich.markup import escape

            gist = re.split(r"[:,.] ", self._waiting_reason)[0]
            parts.append(escape(escape_controls(f"waiting: {gist}")))
        return ", ".join(parts)

    def trials(self, entries: Iterable[Json], *, all_to_stdout: bool = False) -> None:
        count = 0
        for entry in entries:
            count += 1
            self._outcomes[entry["outcome"]] += 1
            if entry["outcome"] != Outcome.PASS or self._lists_passes:
                stream = sys.stderr if entry["status"] == Outcome.FAIL and not all_to_stdout else self._out
                if stream is sys.stderr:
                    self._out.flush()
                stream.write(self._lines(entry, stream))
        self._out.flush()
        if self._bar and count:
            self._bar.update(self._bar.task_ids[0], advance=count, description=self._description())

    @property
    def _out(self) -> TextIO:
        return sys.stderr if self._keeps_stdout_clear else sys.stdout

    def _title(self, entry: Json) -> str:
        return f"{entry['agent_provider_id']}/{trial_name(entry, self._repeats)} pack={entry['harness_pack']}"

    def _lines(self, entry: Json, stream: TextIO) -> str:
        mark, colour = _MARKS[entry["outcome"]]
        line = f"{self._title(entry)} ({entry['duration_ms']}ms)"
        if entry.get("reused_from"):
            line += f" reused from {entry['reused_from']}"
        if entry["error"]:
            code = f"{entry['error_code']}: " if entry["outcome"] == Outcome.ERROR else ""
            line += f" — {code}{entry['error']}"
        details = grades_in_words(entry) if self._verbose else []
        if entry["output_excerpt"] and (self._verbose or entry["outcome"] == Outcome.FAIL):
            details.append(f"answer: {quoted(entry['output_excerpt'], 2000 if self._verbose else 200)}")
        lines = [f"{paint(f'[{mark}]', colour, stream)} {escape_controls(line)}"]
        return (
            "\n".join(lines + [paint(f"    {escape_controls(detail)}", "dim", stream) for detail in details])
            + "\n"
        )

    def summary(self, report: Json) -> None:
        self._conclude(
            report,
            totals(report),
            [
                *selection(report),
                *floors_in_words(report),
                *pass_rates(report),
                *mean_scores(report),
                *judge_standings(report),
                *spending(report),
                *_next_steps(report, self._server),
            ],
        )

    def _conclude(self, report: Json, counts: str, details: list[str]) -> None:
        verdict = paint(VERDICTS[report["exit_code"]], _VERDICT_COLOURS[report["exit_code"]], self._out)
        lines = [f"Relaxed: {relaxation['detail']}." for relaxation in report["relaxations"]]
        lines += [f"Warning: {warning}" for warning in trial_warnings(report)]
        print(
            "",
            f"{verdict}: {counts}",
            *map(escape_controls, lines + details),
            sep="\n",
            file=self._out,
            flush=True,
        )


def grades_in_words(entry: Json) -> list[str]:
    lines: list[str] = []
    for check in map(Check.from_json, entry["assertion_results"]):
        lines += _check_in_words(check)
    if entry["eval"]:
        judgement = Judgement.from_json(entry["eval"])
        for name, each in judgement.by_name.items():
            if each.score is not None:
                label = f"judge, {name}" if judgement.criteria else "judge"
                needs = f" (needs {each.min_score:g})" if judgement.criteria and each.min_score else ""
                lines.append(f"{label}: {each.score:g}{needs} {quoted(each.verdict, 500)}")
    if entry.get("scores"):
        lines.append(f"scores: {scores_in_words(entry['scores'])}")
    return lines


def _check_in_words(check: Check, indent: str = "") -> Iterator[str]:
    mark = "ok" if check.passed else "no"
    yield f"{indent}{mark}  {check.label}: wanted {check.wanted}, found {check.found}"
    for part in check.parts or ():
        yield from _check_in_words(part, f"{indent}    ")


def _next_steps(report: Json, server: str) -> list[str]:
    run_id = report["run_id"]
    codes = Counter(entry["error_code"] for entry in report["results"] if entry["error_code"])
    lines = []
    if unfinished := codes.pop("not_run", 0):
        is_active = report["run_status"] in ("queued", "running")
        advice = "The run is still going." if is_active else f"To go on: tackroom runs resume {run_id}"
        lines.append(f"{counted(unfinished, 'trial')} did not finish. {advice}")
    if codes:
        lines.append(f"Not graded: {', '.join(f'{count:,} {code}' for code, count in codes.most_common())}.")
        # A server's keys and backends are its operator's, whatever flags this command took.
        lines += [f"  {line}" for line in remedies(report, Place.CONSOLE if server else Place.TERMINAL)]
    if server:
        return [*lines, f"Run: {server}/runs/{run_id}"]
    lasting = _UNANSWERED_IN_REGRADE if report["purpose"] == "regrade" else set()
    if codes.keys() - lasting and report["purpose"] != "health":
        lines.append(f"To redo those: tackroom runs retry {run_id}")
    unanswered = [entry["scenario_id"] for entry in report["results"] if entry["error_code"] in lasting]
    if unanswered:
        lines.append(f"A regrade never calls the agent. For the missing answers: {_run_command(unanswered)}")
    return lines or [f"Run: {run_id}"]


def _run_command(cases: list[str]) -> str:
    """The command that runs these cases, or all cases if they are too many to name."""
    words = ["tackroom", "run"]
    distinct = dict.fromkeys(cases)
    if len(distinct) <= MOST_CASES_NAMED:
        for case in distinct:
            words += ["--scenario", case]
    return shlex.join(words)
