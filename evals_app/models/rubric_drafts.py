from django.db import models
from django.utils import timezone

from evals_app.models.runs import PackRun, Run
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class RubricDraft(Owned):
    """A rubric that someone has tried on a run's labelled answers, or saved to the pack, or both."""

    id = IdField(prefix="draft")
    # The answers' run, and one of the scenarios that the rubric belongs to.
    source = models.ForeignKey(PackRun, models.CASCADE, related_name="rubric_drafts")
    scenario = AnyTextField()
    # A `Rubric`, whose model is the judge that it was drafted for.
    rubric = DocumentField()
    # A digest of the pack's rubric that the draft started from.
    based_on = models.CharField(max_length=32)
    # The key that trials get from this rubric and judge. Labels older than its first draft were used to tune it.
    judge_key = models.CharField(max_length=32)
    # The try, and the key of each of its trials' answers, in the order of the trials.
    run = models.OneToOneField(Run, models.CASCADE, null=True, blank=True, related_name="rubric_draft")
    answer_keys = DocumentField(default=list, blank=True, editable=False)
    # The number of the pack's revision that it was saved as.
    saved_revision = models.PositiveIntegerField(null=True, blank=True)
    created_by = AnyTextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["org", "judge_key", "created_at"])]

    def __str__(self) -> str:
        return self.id
