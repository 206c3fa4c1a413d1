"""Following a study to its end, here or on a server, and printing what it found."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from evals_app.management.api_client import Server
from evals_app.management.foreground import interruptible
from evals_app.management.remote import follow
from evals_app.models import Study
from evals_app.models.runs import ACTIVE
from evals_app.reports.terminal import Display
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.study_inputs import awaited_runs
from evals_app.studies.rounds import advance, cancel_study, progress_of
from evals_app.trials.results import Result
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


def work_study(study: Study) -> Ending:
    stop = StopFlags()
    with (
        interruptible(stop) as signals,
        Display(1, keeps_stdout_clear=True) as display,
        stdout_reserved(True),
    ):
        while study.is_active:
            if runs := list(awaited_runs(study.pk).filter(status__in=ACTIVE).order_by("pk")):
                work_runs(runs, stop, _Progress(display, *progress_of(study)))
            if stop.is_interrupted:
                cancel_study(study.pk)
            else:
                advance(study.pk)
            study.refresh_from_db()
    return Ending(study.result, study.summary, signals[0] if signals else None)


def study_on_server(server: Server, route: str, request: Json) -> Ending:
    path = f"{route}/{server.post(route, request, key=new_id('request'))['id']}"
    note(f"Running on the server: {server.url}/{path}")
    with Display(1, keeps_stdout_clear=True) as display:
        signal = follow(
            server, path, lambda state: display.progress(state["trials_done"], state["trial_count"])
        )
    state = server.get(path)
    return Ending(state["result"], state["summary"], signal)
