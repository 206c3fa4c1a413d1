from django.db import models
from django.utils import timezone

from evals_app.models.runs import Run, Trial
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField


class LabelQuerySet(models.QuerySet["Label"]):
    def in_force(self) -> "LabelQuerySet":
        """For each answer and criterion, the newest label that has not been undone."""
        newer = Label.objects.filter(
            org=models.OuterRef("org"),
            answer_key=models.OuterRef("answer_key"),
            criterion=models.OuterRef("criterion"),
            undone_at=None,
            pk__gt=models.OuterRef("pk"),
        )
        return self.filter(~models.Exists(newer), undone_at=None)


class Label(Owned):
    """A person's pass or fail on an answer. A change of mind is a new row."""

    class Verdict(models.TextChoices):
        PASS = "pass"
        FAIL = "fail"

    # It holds for every trial with this key.
    answer_key = models.CharField(max_length=32, editable=False)
    # Blank for the answer as a whole.
    criterion = models.CharField(max_length=64, blank=True, default="")
    verdict = models.CharField(max_length=4, choices=Verdict)
    note = AnyTextField(blank=True, default="")
    # Where it was given. A retry may since have given that trial another answer.
    trial = models.ForeignKey(Trial, models.SET_NULL, null=True, blank=True, related_name="+")
    created_by = AnyTextField()
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True, blank=True)
    undone_by = AnyTextField(blank=True, default="")
    # Copies of what was labelled, which outlast the trial's own. Long texts are cut.
    case = models.CharField(max_length=512, blank=True, default="")
    task = AnyTextField(blank=True, default="")
    answer = AnyTextField(blank=True, default="")

    objects = LabelQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["org", "answer_key", "criterion"])]

    def __str__(self) -> str:
        return f"{self.verdict} by {self.created_by}"

    @property
    def public_id(self) -> str:
        return f"label_{self.pk:032x}"


class ReviewDraw(models.Model):
    """An answer that review drew at random and showed to someone."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="review_draws")
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="review_draws")
    # The trial's key when it was drawn. A retry may since have given the trial another answer.
    answer_key = models.CharField(max_length=32, editable=False)
    criterion = models.CharField(max_length=64, blank=True, default="")
    # A digest that tells one browser or script from another. It is blank for a script that gave no name.
    reviewer = models.CharField(max_length=32, blank=True, default="", editable=False)
    # Until then, nobody else is given this answer.
    held_until = models.DateTimeField(null=True, blank=True)
    is_skipped = models.BooleanField(default=False)
    # When the reviewer labelled or skipped it on the review page, and the label. Undo goes back through these.
    ended_at = models.DateTimeField(null=True, blank=True)
    label = models.ForeignKey(Label, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["run", "criterion", "answer_key"], name="drawn_answers")]

    def __str__(self) -> str:
        return str(self.trial)
