"""How well a run's judge agrees with people."""

from typing import Literal

from django.urls import path
from pydantic import Field

from evals_app.agreement.run_agreement import Listing, run_agreement
from evals_app.agreement.samples import Basis
from evals_app.api.standing_shapes import StandingOut
from evals_app.runs.lifecycle import find_run
from harnesses_app.api.base import View, endpoint
from harnesses_app.api.shapes import Shape
from harnesses_app.lib.text import Json


class LabelCounts(Shape):
    both_pass: int
    false_passes: int
    false_fails: int
    both_fail: int


class AgreementFigures(Shape):
    judged: int = Field(description="The trials that have a verdict of the judge.")
    labelled: int = Field(description="The labelled trials that are a fair sample.")
    labels_needed: int = Field(description="How many more it takes. Until then, the estimates are null.")
    agreed: int
    counts: LabelCounts = Field(description="The sample as it is, without weights.")
    agreement: float | None
    kappa: float | None = Field(description="Also null if every verdict and label is the same.")
    false_pass_rate: float | None = Field(description="The share of bad answers that the judge passes.")
    false_fail_rate: float | None = Field(description="The share of good answers that the judge fails.")
    judge_pass_rate: float | None
    corrected_pass_rate: float | None
    interval: tuple[float, float] | None = Field(description="The 95% interval of the corrected rate.")
    can_fail: bool = Field(description="False if no score has a minimum.")


class SampledFigures(AgreementFigures):
    basis: Basis
    drawn_in: str | None = Field(description="The id of the run in which the sample was drawn.")
    earlier_labels: int = Field(
        description="Those of the sample that were given under another rubric or judge."
    )
    chosen: int = Field(description="Labelled answers that are not in the sample.")


class CriterionAgreement(SampledFigures):
    criterion: str


class PackAgreement(AgreementFigures):
    pack: str


class RubricAgreement(AgreementFigures):
    scenarios: list[Json] = Field(description="Each has `pack` and `id`. An imported run has none.")
    judge_model: str | None
    judge_standing: StandingOut


class TrialsLeftOut(Shape):
    errors: int
    skipped: int
    unfinished: int
    unjudged: int


class DisagreementOut(Shape):
    trial_id: str
    pack: str
    scenario: str
    case: str
    trials: int = Field(description="How many of the run's trials have this answer and verdict.")
    criterion: str | None
    task: str
    answer: str
    judge_verdict: Literal["pass", "fail"]
    judge_score: float | None
    min_score: float | None
    judge_reason: str
    label: Literal["pass", "fail"]
    note: str
    labelled_by: str
    is_in_sample: bool
    can_pass: bool = Field(description="False if a check keeps it from passing, whatever the judge says.")


class AgreementOut(SampledFigures):
    run_id: str
    summary: str
    warnings: list[str]
    notes: list[str]
    left_out: TrialsLeftOut = Field(description="The trials that are in neither pass rate.")
    failed_anyway: int = Field(description="The trials that are fails in both, whatever the judge says.")
    judge_standing: StandingOut | None
    criteria: list[CriterionAgreement]
    packs: list[PackAgreement]
    rubrics: list[RubricAgreement]
    disagreement_count: int
    disagreements: list[DisagreementOut]


class RunAgreement(View):
    @endpoint(query=Listing, returns=AgreementOut)
    def get(self, run_id: str, query: Listing) -> Json:
        """How well the run's judge agrees with people's labels, and the pass rate that those imply."""
        return run_agreement(find_run(self.org_id, run_id), query)


urlpatterns = [path("runs/<str:run_id>/agreement", RunAgreement.as_view())]
