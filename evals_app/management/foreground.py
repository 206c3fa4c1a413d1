"""Working a run in the foreground and reporting it, for `run`, `resume`, `retry` and `regrade`."""

import argparse
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from evals_app.grading.outcomes import Outcome
from evals_app.models import Run
from evals_app.packs.problems import shown
from evals_app.reports import files
from evals_app.reports.document import PackReporter, build_report, pack_reporters
from evals_app.reports.terminal import Display
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.lifecycle import add_warnings, pending
from evals_app.trials.results import Result
from harnesses_app.core.outages import is_outage
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.lib.text import Json, counted
from harnesses_app.management.terminal import note, say, say_json, stdout_reserved


@dataclass
class _Progress:
    run: Run
    display: Display
    reporters: dict[int, PackReporter]
    is_verbose: bool

    def started(self) -> None:
        self.display.start_progress(self.run.done, self.run.trial_count)

    def waiting(self, reason: str | None) -> None:
        self.display.waiting(reason)

    def stored(self, results: Sequence[Result]) -> None:
        entry = PackReporter.entry if self.is_verbose else PackReporter.brief_entry
        self.display.trials(entry(self.reporters[result.claim.pack_run], result) for result in results)


def check_report_paths(options: argparse.Namespace) -> None:
    files.check_writable(files.REPORTS_FOLDER / "user_batch.json", options.junit, options.markdown)


def work_and_report(run: Run, options: argparse.Namespace) -> int:
    add_warnings(run, options.flag_warnings)
    stop, reporters = StopFlags(), pack_reporters(run)
    display = Display(run.options["repeat"], verbose=options.verbose, keeps_stdout_clear=options.json)
    with interruptible(stop) as signals, _resumable(run):
        if run.done:
            # What was already stored decides the exit code too, so its failures are shown.
            display.trials(_earlier_failures(reporters.values()))
        if run.is_active:
            note(_about_to_do(run, reporters.values()))
            with display, stdout_reserved(options.json):
                work_runs([run], stop, _Progress(run, display, reporters, options.verbose))
            run.refresh_from_db()
        report = build_report(run, reporters)
        deliver(report, options, display)
    return 128 + signals[0] if signals else int(report["exit_code"])


def _about_to_do(run: Run, reporters: Iterable[PackReporter]) -> str:
    models = ", ".join(dict.fromkeys(reporter.pack_run.model for reporter in reporters))
    trials = run.trial_count - run.done
    if run.purpose == Run.Purpose.REGRADE:
        return f"Regrading {counted(trials, 'trial')} from {models}"
    answered = pending(run).filter(is_answered=True).count() if run.may_reuse else 0
    grading = f", and grading {counted(answered, 'stored answer')}" if answered else ""
    return f"Running {counted(trials - answered, 'trial')} on {models}{grading}"


def _earlier_failures(reporters: Iterable[PackReporter]) -> Iterator[Json]:
    for reporter in reporters:
        for result in reporter.stored_results():
            if result.outcome != Outcome.PASS and result.error_code != "not_run":
                yield reporter.entry(result)


@contextmanager
def _resumable(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_outage(error):
            error.add_note(f"The stored results are safe: `tackroom runs resume {run.pk}` goes on from them.")
        raise


def deliver(report: Json, options: argparse.Namespace, display: Display) -> None:
    add_flag_warnings(report, options)
    display.summary(report)
    path = files.write_json_report(report)
    write_other_formats(report, options)
    note(f"(user-harness) report: {shown(path)}")
    if options.json:
        say_json({"report_path": str(path), **report})


def write_other_formats(report: Json, options: argparse.Namespace) -> None:
    if options.junit:
        from evals_app.reports.junit import junit

        files.write_text_report(options.junit, junit(report))
    if options.markdown:
        from evals_app.reports.markdown import markdown

        files.write_text_report(options.markdown, markdown(report))


@contextmanager
def interruptible(stop: StopFlags) -> Iterator[list[int]]:
    """The first signal stops the run cleanly. A second one ends the process at once."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        stop.is_interrupted = True
        signal.signal(number, signal.SIG_DFL)

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def print_estimate(estimate: Json, options: argparse.Namespace) -> int:
    from evals_app.reports.estimates import estimate_lines

    if options.json:
        say_json(add_flag_warnings(estimate, options))
    else:
        say("\n".join(estimate_lines(estimate)))
    return 0
