"""The errors of each case's newest run, grouped by their cause."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, Max, QuerySet

from evals_app.models import CaseStats, Trial
from harnesses_app.runtime.remedies import EMBEDDING_PREFIX, JUDGE_PREFIX, USER_PREFIX, Place, remedy_for

# These stop every model of a provider alike.
_PROVIDER_CODES = ("auth_refused", "quota_exhausted", "unreachable")
# These do not come from the model under test.
_OTHER_PREFIXES = (
    JUDGE_PREFIX,
    USER_PREFIX,
    EMBEDDING_PREFIX,
    "check_",
    "tool_",
    "mcp_",
    "worker_",
    "backend_",
)


@dataclass
class ErrorCause:
    code: str
    # The newest trial that had it, and that trial's run and reason.
    trial: int
    run_id: str
    reason: str = ""
    # A case counts once for each model.
    cases: int = 0
    models: list[str] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)

    @property
    def remedy(self) -> str | None:
        return remedy_for(self.code, Place.CONSOLE)


def error_causes(rows: QuerySet[CaseStats], most: int) -> tuple[list[ErrorCause], int]:
    """The newest causes, and how many there are in all."""
    trials = Trial.objects.filter(pk__in=rows.exclude(error_trial=None).values("error_trial"))
    groups: QuerySet[Trial, Any] = trials.values_list(
        "error_code", "run", "pack_run__model", "pack_run__pack__agent_id"
    )
    groups = groups.annotate(cases=Count("pk"), newest=Max("pk"), frozen=Max("pack_run__created_at"))
    causes: dict[tuple[str, str], ErrorCause] = {}
    for code, run_id, model, pack, cases, trial, _ in groups.order_by("-frozen", "-newest"):
        cause = causes.setdefault((code, _source(code, model)), ErrorCause(code, trial, run_id))
        cause.cases += cases
        cause.models = sorted({*cause.models, model})
        cause.packs = sorted({*cause.packs, pack})
    shown = list(causes.values())[:most]
    reasons = dict(Trial.objects.filter(pk__in=[cause.trial for cause in shown]).values_list("pk", "reason"))
    for cause in shown:
        cause.reason = reasons[cause.trial]
    return shown, len(causes)


def _source(code: str, model: str) -> str:
    """What two errors with this code must share to have one cause."""
    if code.startswith(_OTHER_PREFIXES):
        return ""
    return model.partition("/")[0] if code in _PROVIDER_CODES else model
