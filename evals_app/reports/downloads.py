"""A report as a file, for the API and the pages."""

from collections.abc import Callable
from typing import Literal

from django.http import HttpResponse
from pydantic import BaseModel
from pydantic_core import to_json

from evals_app.models import Run, Study
from evals_app.reports.comparisons import comparison_junit, comparison_markdown
from evals_app.reports.document import build_report
from evals_app.reports.junit import junit
from evals_app.reports.markdown import markdown
from harnesses_app.runtime.errors import Conflict
from harnesses_app.runtime.text import Json

_KINDS = {
    "json": ("application/json", "json"),
    "junit": ("application/xml; charset=utf-8", "xml"),
    "markdown": ("text/markdown; charset=utf-8", "md"),
}


class ReportFormat(BaseModel):
    format: Literal["json", "junit", "markdown"] = "json"


def report_download(run: Run, wanted: ReportFormat) -> HttpResponse:
    return _download(run.pk, build_report(run), wanted, junit=junit, markdown=markdown)


def comparison_download(study: Study, wanted: ReportFormat) -> HttpResponse:
    if study.result is None:
        raise Conflict(f"The comparison is {study.status}, so it has no report.")
    return _download(study.pk, study.result, wanted, junit=comparison_junit, markdown=comparison_markdown)


def _download(
    name: str, report: Json, wanted: ReportFormat, **writers: Callable[[Json], str]
) -> HttpResponse:
    content = writers[wanted.format](report) if wanted.format in writers else to_json(report)
    content_type, suffix = _KINDS[wanted.format]
    return HttpResponse(
        content, content_type, headers={"Content-Disposition": f'attachment; filename="{name}.{suffix}"'}
    )
