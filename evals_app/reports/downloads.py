"""A run's report as a file, for the API and the pages."""

from collections.abc import Callable
from typing import Literal

from django.http import HttpResponse
from pydantic import BaseModel
from pydantic_core import to_json

from evals_app.models import Run
from evals_app.reports.document import build_report
from evals_app.reports.junit import junit
from evals_app.reports.markdown import markdown
from harnesses_app.runtime.text import Json

_FORMATS: dict[str, tuple[Callable[[Json], str | bytes], str, str]] = {
    "json": (to_json, "application/json", "json"),
    "junit": (junit, "application/xml; charset=utf-8", "xml"),
    "markdown": (markdown, "text/markdown; charset=utf-8", "md"),
}


class ReportFormat(BaseModel):
    format: Literal["json", "junit", "markdown"] = "json"


def report_download(run: Run, wanted: ReportFormat) -> HttpResponse:
    write, content_type, suffix = _FORMATS[wanted.format]
    disposition = f'attachment; filename="{run.pk}.{suffix}"'
    return HttpResponse(write(build_report(run)), content_type, headers={"Content-Disposition": disposition})
