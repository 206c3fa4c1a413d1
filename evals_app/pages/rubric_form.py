"""The form of a draft rubric: from a rubric to its fields, and from what was typed to a rubric."""

import re
from collections.abc import Mapping

from evals_app.packs.limits import MAX_CRITERIA
from evals_app.packs.pack import Rubric
from evals_app.rubric_drafts.fields import DraftFields
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import InvalidFields, parse

# Offered for a new criterion, since at 0 it could fail nothing.
NEW_MIN_SCORE = "0.7"
# The prefix of the fields of a criterion that is being added. The others are numbered.
NEW = "new"


def values_of(rubric: Rubric) -> dict[str, str]:
    values = {
        "rubric_text": rubric.text,
        "min_score": _written(rubric.min_score),
        "judge_model": rubric.model or "",
    }
    for number, criterion in enumerate(rubric.criteria):
        values[f"{number}_name"] = criterion.name
        values[f"{number}_text"] = criterion.text
        values[f"{number}_min_score"] = _written(criterion.min_score)
    return values | {f"{NEW}_min_score": NEW_MIN_SCORE}


def _written(score: float) -> str:
    return str(score).removesuffix(".0")


def criterion_rows(values: Mapping[str, str]) -> list[Json]:
    """The names of each criterion's fields."""
    return [
        {part: f"{number}_{part}" for part in ("name", "text", "min_score", "removed")}
        | {"title": values[f"{number}_name"], "is_removed": bool(values.get(f"{number}_removed"))}
        for number in range(MAX_CRITERIA)
        if f"{number}_name" in values
    ]


def typed_rubric(typed: Mapping[str, str], start: Rubric) -> Rubric:
    """A blank judge is that of `start`. An error names the form's own field."""
    prefixes = [str(number) for number in range(MAX_CRITERIA) if f"{number}_name" in typed]
    prefixes = [prefix for prefix in prefixes if not typed.get(f"{prefix}_removed")]
    if typed.get(f"{NEW}_name", "").strip() or typed.get(f"{NEW}_text", "").strip():
        prefixes.append(NEW)
    criteria = [
        {
            "name": typed.get(f"{prefix}_name", ""),
            "rubric": typed.get(f"{prefix}_text", ""),
            "min_score": typed.get(f"{prefix}_min_score", "").strip() or 0,
        }
        for prefix in prefixes
    ]
    given = {
        "rubric": typed.get("rubric_text", ""),
        "min_score": typed.get("min_score", "").strip() or 0,
        "criteria": criteria,
        "judge_model": typed.get("judge_model", "").strip() or None,
    }
    try:
        return parse(DraftFields, given).applied_to(start)
    except InvalidFields as error:
        raise InvalidFields(
            {_form_field(path, prefixes): cause for path, cause in error.causes.items()}
        ) from None


def _form_field(path: str, prefixes: list[str]) -> str:
    if match := re.fullmatch(r"criteria\[(\d+)\]\.(\w+)", path):
        return f"{prefixes[int(match[1])]}_{match[2].replace('rubric', 'text')}"
    return "rubric_text" if path == "rubric" else path
