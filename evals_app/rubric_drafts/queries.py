"""Finding stored drafts."""

from datetime import datetime

from django.db.models import Min, QuerySet

from evals_app.models import Run
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.rubric_drafts.run_rubrics import RunRubric, of_scenario, rubrics_of
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.ids import is_id


def find_draft(org_id: str, draft_id: str) -> RubricDraft:
    drafts = RubricDraft.objects.filter(org=org_id).select_related("run", "source__run", "source__pack")
    drafts = drafts.select_related("source__version").defer("source__version__content")
    if is_id(draft_id, "draft") and (draft := drafts.filter(pk=draft_id).first()):
        return draft
    raise NotFound("There is no such draft of a rubric.")


def rubric_of(draft: RubricDraft) -> RunRubric:
    return of_scenario(rubrics_of(draft.source), draft.scenario)


def drafts_of(run: Run) -> QuerySet[RubricDraft]:
    """Newest first."""
    return RubricDraft.objects.filter(source__run=run).select_related("run").order_by("-created_at", "-pk")


def tuned_at(org_id: str, judge_key: str) -> datetime | None:
    """When this rubric and judge were first drafted, if ever. Whoever wrote them could see the labels up to then."""
    drafts = RubricDraft.objects.filter(org=org_id, judge_key=judge_key).exclude(judge_key="")
    moment: datetime | None = drafts.aggregate(first=Min("created_at"))["first"]
    return moment
