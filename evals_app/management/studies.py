"""Following a study to its end, here or on a server, and printing what it found."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from evals_app.agreement.standing_lookups import result_with_standing
from evals_app.management.api_client import Server
from evals_app.management.foreground import interruptible
from evals_app.management.remote import follow
from evals_app.models import Study
from evals_app.models.runs import ACTIVE
from evals_app.reports.evidence_display import EvidenceDisplay
from evals_app.reports.terminal import Display
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.study_inputs import awaited_runs
from evals_app.studies.rounds import advance, cancel_study, progress_of
from evals_app.studies.sequential.evidence import Budget, has_tolerance
from evals_app.studies.sequential.progress import evidence_progress
from evals_app.studies.unfinished import can_resume
from evals_app.trials.results import Result
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.lib.text import Json
from harnesses_app.management.base import INCOMPLETE
from harnesses_app.management.terminal import escape_controls, note, paint, say_json, stdout_reserved

_COLOURS = {0: "green", 1: "red", 3: "yellow"}


@dataclass
class Ending:
    """How a study ended. If `result` is None it was stopped, and `summary` says how."""

    result: Json | None
    summary: str
    signal: int | None
    # The study's id, if it can be resumed.
    resumable_id: str | None = None

    def report(self, lines: Sequence[str], options: argparse.Namespace) -> int:
        code = self.result["exit_code"] if self.result else INCOMPLETE
        stream = sys.stderr if options.json else sys.stdout
        print(
            paint(escape_controls(self.summary), _COLOURS[code], stream),
            *map(escape_controls, lines),
            sep="\n",
            file=stream,
            flush=True,
        )
        if options.json:
            result = self.result or {"verdict": "incomplete", "summary": self.summary, "exit_code": code}
            if self.resumable_id:
                kind = self.resumable_id.partition("_")[0]
                result = result | {f"{kind}_id": self.resumable_id, "can_resume": True}
            say_json(add_flag_warnings(result, options))
        return 128 + self.signal if self.signal else int(code)


@dataclass
class _Progress:
    display: Display
    done: int
    total: int

    def started(self) -> None:
        self.display.progress(self.done, self.total)

    def waiting(self, reason: str | None) -> None:
        self.display.waiting(reason)

    def stored(self, results: Sequence[Result]) -> None:
        if results:
            self.done += len(results)
            self.display.progress(self.done, self.total)


@dataclass
class _EvidenceProgress:
    display: EvidenceDisplay

    def started(self) -> None:
        pass

    def waiting(self, reason: str | None) -> None:
        self.display.waiting(reason)

    def stored(self, results: Sequence[Result]) -> None:
        """A result is not evidence until the study has counted it."""

    def advance(self, study_id: str) -> None:
        advance(study_id)
        study = Study.objects.only("status", "evidence").get(pk=study_id)
        if study.is_active and (progress := evidence_progress(study)):
            self.display.evidence(progress)


def work_study(study: Study) -> Ending:
    stop = StopFlags()
    with interruptible(stop) as signals, EvidenceDisplay() as display, stdout_reserved(True):
        while study.is_active:
            if has_tolerance(study):
                progress = _EvidenceProgress(display)
                work_runs(
                    list(study.runs.order_by("pk")), stop, progress, partial(progress.advance, study.pk)
                )
            elif runs := list(awaited_runs(study.pk).filter(status__in=ACTIVE).order_by("pk")):
                work_runs(runs, stop, _Progress(display, *progress_of(study)))
            if stop.is_interrupted:
                cancel_study(study.pk)
            else:
                advance(study.pk)
            study.refresh_from_db()
    return Ending(
        result_with_standing(study),
        study.summary,
        signals[0] if signals else None,
        study.pk if can_resume(study) else None,
    )


def study_on_server(server: Server, route: str, request: Json) -> Ending:
    return follow_study(server, route, server.post(route, request, key=new_id("request")))


def follow_study(server: Server, route: str, started: Json) -> Ending:
    path = f"{route}/{started['id']}"
    note(f"Running on the server: {server.url}/{path}")
    if started.get("evidence"):
        say_budget(started["evidence"])
    with EvidenceDisplay() as display:
        signal = follow(server, path, partial(_show, display))
    state = server.get(path)
    return Ending(state["result"], state["summary"], signal, state["id"] if state.get("can_resume") else None)


def say_budget(progress: Json) -> None:
    """For a comparison with a tolerance that has just been started or resumed."""
    trials_left = progress["max_trials"] and progress["max_trials"] - progress["trials_used"]
    note(f"It stops as soon as it knows, and has a budget of {Budget(trials_left, progress['max_cost'])}.")
    for warning in progress["warnings"]:
        note(f"warning: {warning}")


def _show(display: EvidenceDisplay, state: Json) -> None:
    if state.get("evidence"):
        display.evidence(state["evidence"])
    else:
        display.progress(state["trials_done"], state["trial_count"])


def refuse_with_resume(flags: Sequence[argparse.Action], options: argparse.Namespace, study: str) -> None:
    """These flags were fixed when the study started, so a new value would be ignored."""
    for flag in flags:
        if getattr(options, flag.dest) != flag.default:
            raise UserError(
                f"--resume goes on with {study} as it was started, so it takes no {flag.option_strings[0]}."
            )
