"""Ending a study of any kind, and reopening one."""

from django.utils import timezone

from evals_app.models import Run, Study
from evals_app.webhooks.outbox import announce_study
from harnesses_app.lib.text import Json

CANCELLED = "It was cancelled before it reached a verdict."
STOPPED = "The command that ran this was stopped."
FAILED_UNEXPECTEDLY = "Tackroom failed unexpectedly. The log has the details."


def end_study(study: Study, status: str, summary: str, result: Json | None = None) -> None:
    study.status, study.summary, study.result, study.finished_at = status, summary, result, timezone.now()
    study.verdict = result["verdict"] if result else "incomplete"
    study.save()
    study.inputs.all().delete()
    announce_study(study)


def reopen_study(study: Study, worked_by: Run.WorkedBy) -> None:
    study.status, study.worked_by = Run.Status.RUNNING, worked_by
    study.verdict, study.summary, study.result, study.finished_at = "", "", None, None
    study.save()
