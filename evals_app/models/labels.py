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

    objects = LabelQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["org", "answer_key", "criterion"])]

    def __str__(self) -> str:
        return f"{self.verdict} by {self.created_by}"


class ReviewDraw(models.Model):
    """A trial that the review queue drew at random. Only labels on these measure the judge."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="review_draws")
    trial = models.OneToOneField(Trial, models.CASCADE, related_name="review_draw")

    def __str__(self) -> str:
        return str(self.trial)
