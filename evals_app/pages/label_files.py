"""Downloading a run's answers as CSV, and uploading the file with its labels filled in."""

from pathlib import Path
from typing import Literal

from django.http import HttpRequest, HttpResponse
from pydantic import BaseModel

from evals_app.labels.criteria import criteria_of_run
from evals_app.labels.exporting import labels_download
from evals_app.labels.importing import Imported, import_labels, read_table
from evals_app.labels.queue import progress_of
from evals_app.runs.lifecycle import find_run
from harnesses_app.lib.errors import UserError
from harnesses_app.pages.base import Page


class Download(BaseModel):
    format: Literal["csv"] | None = None
    criterion: str = ""


class LabelFiles(Page):
    section = "runs"

    def get(self, request: HttpRequest, run_id: str, imported: Imported | None = None) -> HttpResponse:
        run, wanted = find_run(self.org_id, run_id), self.query(Download)
        if wanted.format:
            return labels_download(run, wanted.criterion)
        return self.show(
            "labels/files.html",
            run=run,
            progress=progress_of(run),
            criteria=criteria_of_run(run),
            imported=imported,
        )

    def do_upload(self, run_id: str) -> HttpResponse:
        run, file = find_run(self.org_id, run_id), self.request.FILES.get("file")
        if file is None:
            raise UserError("Choose a file to upload.")
        imported = import_labels(self.actor, run, read_table(Path(file.name or "file"), file.read()))
        # No receipt is kept. An import is safe to repeat, and an edited file may have the same name and size.
        return self.get(self.request, run_id, imported)
