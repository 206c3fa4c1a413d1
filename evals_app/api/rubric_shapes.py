"""What the routes of draft rubrics take and answer with."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from evals_app.rubric_drafts.comparison import Change
from harnesses_app.api.shapes import Shape
from harnesses_app.definitions.fields import Input

Verdict = Literal["pass", "fail"]


class RubricCriterionOut(Shape):
    name: str
    rubric: str
    min_score: float


class RubricOut(Shape):
    rubric: str
    min_score: float
    criteria: list[RubricCriterionOut]
    judge_model: str | None


class RunRubricOut(Shape):
    pack: str
    scenarios: list[str]
    in_run: RubricOut
    in_pack: RubricOut | None = Field(description="What a draft starts from. Null if no draft can be saved.")


class RubricDraftOut(RubricOut):
    id: str
    run_id: str
    pack: str
    scenario: str
    status: Literal["queued", "running", "finished", "cancelled"] | None = Field(
        description="Null if never tried."
    )
    answers: int
    done: int
    saved_revision: int | None
    created_by: str
    created_at: datetime


class TallyOut(Shape):
    labelled: int
    agreed: int
    passed_bad: int
    failed_good: int
    unjudged: int


class DraftAgreementOut(Shape):
    criterion: str | None
    before: TallyOut
    after: TallyOut


class JudgeReasonsOut(Shape):
    verdict: Verdict | None
    reasons: dict[str, str] = Field(description="By the name of each score.")
    error: str | None


class DraftChangeOut(Shape):
    change: Change
    trial_id: str
    case: str
    criterion: str | None
    label: Verdict
    before: JudgeReasonsOut
    after: JudgeReasonsOut


class RubricDraftDetailOut(RubricDraftOut):
    waiting_reason: str | None
    warnings: list[str]
    agreement: list[DraftAgreementOut] = Field(description="Empty until the try stops. Tuning flatters it.")
    fresh_agreement: list[DraftAgreementOut] = Field(
        description="On labels given after this draft's first try."
    )
    changes: list[DraftChangeOut] = Field(description="Every label but those that both rubrics agree with.")


class SaveDraftFields(Input):
    model_config = ConfigDict(extra="forbid")

    overwrite: bool = Field(
        False, description="Save even if the pack's rubric has changed since the draft began."
    )
    change_others: bool = Field(False, description="Save even if other scenarios share a part that changes.")


class SavedDraftOut(Shape):
    revision: int
    files: list[str] = Field(description="Empty if the pack had this rubric already.")
    detached_files: list[str] = Field(description="Rubric files outside the pack, which it no longer names.")


class DraftPaging(BaseModel):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(20, ge=1, description="At most 100 are given.")
