"""A report as a file, for the API and the pages."""

from typing import Literal

from django.http import HttpResponse
from pydantic import BaseModel
from pydantic_core import to_json

from evals_app.agreement.standing_lookups import result_with_standing
from evals_app.models import Run, Study
from evals_app.reports.comparisons import comparison_junit, comparison_markdown
from evals_app.reports.document import build_report, report_json
from evals_app.reports.experiments import experiment_markdown
from evals_app.reports.junit import junit
from evals_app.reports.markdown import markdown
from harnesses_app.lib.errors import Conflict

_KINDS = {
    "json": ("application/json", "json"),
    "junit": ("application/xml; charset=utf-8", "xml"),
    "markdown": ("text/markdown; charset=utf-8", "md"),
}


class ReportFormat(BaseModel):
    format: Literal["json", "junit", "markdown"] = "json"


class ExperimentFormat(BaseModel):
    format: Literal["json", "markdown"] = "json"


def report_download(run: Run, wanted: ReportFormat) -> HttpResponse:
    if wanted.format == "json":
        return _download(run.pk, report_json(run), wanted)
    return _download(run.pk, {"junit": junit, "markdown": markdown}[wanted.format](build_report(run)), wanted)


def comparison_download(study: Study, wanted: ReportFormat) -> HttpResponse:
    result = result_with_standing(study)
    if result is None:
        raise Conflict(f"The comparison is {study.status}, so it has no report.")
    writer = {"junit": comparison_junit, "markdown": comparison_markdown}.get(wanted.format)
    return _download(study.pk, writer(result) if writer else to_json(result), wanted)


def experiment_download(study: Study, wanted: ExperimentFormat) -> HttpResponse:
    result = result_with_standing(study)
    if result is None:
        raise Conflict(f"The experiment is {study.status}, so it has no report.")
    write = experiment_markdown if wanted.format == "markdown" else to_json
    return _download(study.pk, write(result), wanted)


def _download(name: str, content: str | bytes, wanted: ReportFormat | ExperimentFormat) -> HttpResponse:
    content_type, suffix = _KINDS[wanted.format]
    return HttpResponse(
        content, content_type, headers={"Content-Disposition": f'attachment; filename="{name}.{suffix}"'}
    )
