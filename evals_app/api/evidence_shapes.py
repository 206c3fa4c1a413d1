"""The keys that a comparison with a tolerance adds to the API's answers."""

from pydantic import Field

from evals_app.api.shapes import StudyDetail
from harnesses_app.api.shapes import Shape


class EvidenceOut(Shape):
    tolerance: float
    toward_worse: float = Field(description="From 0 to 1, at which the candidate is shown to be worse.")
    toward_within: float = Field(description="From 0 to 1. It counts only at the end of a round.")
    is_within_tolerance: bool
    pairs: int = Field(description="The pairs of trials that the rounds have counted.")
    rounds: int = Field(description="Whole rounds.")
    pairs_in_round: int
    round_size: int
    suspects: int = Field(description="The cases that are rechecked once the pack is within the tolerance.")
    suspects_left: int
    trials_used: int
    max_trials: int | None = Field(description="The number of trials used at which it stops.")
    max_cost: float | None = Field(
        description="The dollars that it may spend since it was started or resumed."
    )
    warnings: list[str]
    sentence: str


class ComparisonDetail(StudyDetail):
    evidence: EvidenceOut | None = Field(description="Only for a comparison with a tolerance.")
    can_resume: bool
