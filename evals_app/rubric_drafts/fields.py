"""A draft rubric as a page or a request gives it."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from evals_app.grading.code_checks import MinScore
from evals_app.grading.findings import JUDGE_SCORE, MAX_SCORE_NAME
from evals_app.packs.fields import ModelName, Name, Text, Words
from evals_app.packs.limits import MAX_CRITERIA
from evals_app.packs.pack import Criterion, Rubric
from evals_app.packs.scenarios.rubrics import is_score_name
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.text import with_line_feeds
from harnesses_app.lib.validation import InvalidFields

MAX_RUBRIC_CHARACTERS = 100_000


def _score_name(name: str) -> str:
    if not is_score_name(name):
        raise ValueError(f"must be 1 to {MAX_SCORE_NAME} visible characters")
    return name


# A pack's files are read with line feeds, so a draft with other line ends could never equal its saved form.
_RUBRIC_TEXT = (Field(max_length=MAX_RUBRIC_CHARACTERS), AfterValidator(with_line_feeds))


class CriterionFields(Input):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[Words, AfterValidator(_score_name)]
    rubric: Annotated[Words, *_RUBRIC_TEXT]
    min_score: MinScore = 0


class DraftFields(Input):
    """What is left out stays as the pack has it."""

    model_config = ConfigDict(extra="forbid")

    pack: Name | None = Field(None, description="An agent's id, if the run has several packs.")
    scenario: Name | None = Field(
        None, description="One that has the rubric, if the run has several rubrics."
    )
    rubric: Annotated[Text, *_RUBRIC_TEXT] | None = Field(
        None, description="Blank if there are only criteria."
    )
    min_score: MinScore | None = None
    criteria: list[CriterionFields] | None = Field(None, max_length=MAX_CRITERIA, description="All of them.")
    judge_model: ModelName | None = None

    def applied_to(self, start: Rubric) -> Rubric:
        criteria = start.criteria
        if self.criteria is not None:
            criteria = [
                Criterion(name=each.name, text=each.rubric, min_score=each.min_score)
                for each in self.criteria
            ]
        draft = Rubric(
            text=start.text if self.rubric is None else self.rubric,
            min_score=start.min_score if self.min_score is None else self.min_score,
            model=self.judge_model or start.model,
            criteria=criteria,
        )
        _check(draft, start)
        return draft


def _check(draft: Rubric, start: Rubric) -> None:
    causes = {}
    if not (draft.text or draft.criteria) and (start.text or start.criteria):
        causes["rubric"] = "must say what the judge should look for, unless there is a criterion"
    names = [criterion.name for criterion in draft.criteria]
    for index, name in enumerate(names):
        if name in names[:index]:
            causes[f"criteria[{index}].name"] = "is the name of another criterion"
        elif name == JUDGE_SCORE and draft.text:
            causes[f"criteria[{index}].name"] = "is the name of the rubric's own score. Choose another"
    if causes:
        raise InvalidFields(causes)
