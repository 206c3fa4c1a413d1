"""A comparison with a tolerance on the terminal. Nobody knows its length, so the evidence is what is shown."""

import sys
import time

from evals_app.reports.terminal import PROGRESS_LINE_S, Display
from evals_app.studies.sequential.progress import points
from harnesses_app.lib.text import Json, counted


class EvidenceDisplay(Display):
    def __init__(self) -> None:
        super().__init__(1, keeps_stdout_clear=True)
        self._line_said = ("", -float(PROGRESS_LINE_S))

    def evidence(self, progress: Json) -> None:
        """`progress` is what `evidence_progress` gives: bars on a terminal, and now and then a line elsewhere."""
        if sys.stderr.isatty():
            self._draw_bars(progress)
            return
        said, said_at = self._line_said
        is_new = progress["trials_used"] and progress["sentence"] != said
        if is_new and time.monotonic() - said_at >= PROGRESS_LINE_S:
            self._line_said = (progress["sentence"], time.monotonic())
            print(progress["sentence"], file=sys.stderr, flush=True)

    def _draw_bars(self, progress: Json) -> None:
        if progress["is_within_tolerance"]:
            stage = "suspects cleared"
            done, total = progress["suspects"] - progress["suspects_left"], progress["suspects"]
        else:
            stage = f"round {progress['rounds'] + 1:,}"
            done, total = progress["pairs_in_round"], progress["round_size"]
        bars = [
            (stage, done / max(total, 1), f"{done:,}/{total:,}, {counted(progress['trials_used'], 'trial')}"),
            *(
                (title, progress[key], f"{int(100 * progress[key])}%")
                for title, key in (
                    ("worse", "toward_worse"),
                    (f"within {points(progress['tolerance'])}", "toward_within"),
                )
            ),
        ]
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = ("{task.fields[title]}", BarColumn(), "{task.fields[figure]}", "{task.description}")
            self._bar = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            for _ in bars:
                self._bar.add_task("", total=1, title="", figure="")
            self._bar.start()
        for task, (title, share, figure) in zip(self._bar.task_ids, bars, strict=True):
            self._bar.update(task, completed=share, title=title, figure=figure)
