"""The end of a study of any kind."""

from django.utils import timezone

from evals_app.models import Study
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
