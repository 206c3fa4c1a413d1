from django.db import models
from django.db.models import Q
from django.utils import timezone

from evals_app.models.runs import ACTIVE, PackRun, Run
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField


class Study(Owned):
    """A question that takes rounds of runs to answer: is this worse, which change made it so, or which is best."""

    class Kind(models.TextChoices):
        COMPARISON = "comparison"
        EXPLANATION = "explanation"
        EXPERIMENT = "experiment"

    # Starts with its kind.
    id = models.CharField(primary_key=True, max_length=48, editable=False)
    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Run.Status, default=Run.Status.RUNNING, db_index=True)
    worked_by = models.CharField(max_length=16, choices=Run.WorkedBy)
    options = DocumentField()
    # A comparison's `GateRules`.
    rules = DocumentField(default=dict, blank=True)
    # What a comparison with a tolerance has counted so far.
    evidence = DocumentField(null=True, blank=True)
    # For an explanation, the good run and the bad one.
    baseline_run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    candidate_run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="studies_as_candidate")
    # Under "baseline" and "candidate": a label, the ids of its pack runs, and whether it was run for this study.
    sides = DocumentField(default=dict)
    packs = DocumentField(default=list)
    # The ids of the runs of each round after the first.
    rounds = DocumentField(default=list, blank=True)
    # It tests an editor's unsaved draft, so no webhook hears of it.
    is_draft = models.BooleanField(default=False)
    verdict = models.CharField(max_length=24, blank=True, default="")
    summary = AnyTextField(blank=True, default="")
    created_by = AnyTextField(blank=True, default="")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    request_key = models.CharField(max_length=32, blank=True, default="", editable=False)
    request_digest = models.CharField(max_length=32, blank=True, default="", editable=False)
    result = DocumentField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "comparisons, explanations and experiments"
        indexes = [models.Index(fields=["org", "kind", "-id"])]
        constraints = [
            models.UniqueConstraint(
                fields=["org", "request_key"], condition=~Q(request_key=""), name="one_study_per_key"
            )
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE


class StudyInput(models.Model):
    """A copy of one pack run's trials, as a study first saw them. It is dropped when the study ends.

    A study's rounds are worked out again each time that it advances. If they were read from the trial rows, a retry
    would change what the earlier rounds had asked for.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="inputs", db_index=False)
    pack_run = models.ForeignKey(PackRun, models.CASCADE, related_name="+")
    # A retry changes these two on the run as well.
    options = DocumentField()
    spent_usd = models.FloatField(default=0)
    # Each is the fields of a `TrialSummary`, in the order of the cases.
    trials = DocumentField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "pack_run"], name="one_input_per_pack_run")]

    def __str__(self) -> str:
        return f"{self.pack_run_id} for {self.study_id}"
