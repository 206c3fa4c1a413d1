"""Validated field types that YAML files and API requests share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)

from evals_app.grading.scalars import typed
from evals_app.packs.backend_names import BACKENDS, plain_name
from evals_app.packs.limits import (
    MAX_NAME,
    MAX_TIMEOUT_S,
)
from harnesses_app.lib.names import first_unprintable
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.providers.choice import MAX_MODEL_NAME, check_parameters


def _printable(name: str) -> str:
    if character := first_unprintable(name):
        raise ValueError(f"holds a line break or an invisible character (U+{ord(character):04X}). Remove it")
    return name


def _backend_name(name: Any) -> Any:
    if not (isinstance(name, str) and plain_name(name) in BACKENDS):
        raise ValueError(f"must be {' or '.join(BACKENDS)}, but is {quoted(str(name), 40)}")
    return plain_name(name)


def _as_rate(written: Any) -> Any:
    text = written if isinstance(written, str) else ""
    if match := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:/|of|out of)\s*([1-9][0-9]{0,8})\s*", text):
        return int(match[1]) / int(match[2])
    if match := re.fullmatch(r"\s*([0-9]{1,3}(\.[0-9]+)?)\s*%\s*", text):
        return float(match[1]) / 100
    return written


def _plausible(moment: datetime) -> datetime:
    if not 1971 <= moment.year <= 2200:
        raise ValueError("is not a plausible time")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Rate = Annotated[
    float,
    Field(gt=0, le=1, allow_inf_nan=False),
    BeforeValidator(_as_rate, json_schema_input_type=float | str),
]
Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Words, Field(max_length=MAX_NAME), AfterValidator(_printable)]
ModelName = Annotated[Words, Field(max_length=MAX_MODEL_NAME), AfterValidator(_printable)]
Backend = Annotated[
    str, BeforeValidator(_backend_name), WithJsonSchema({"type": "string", "enum": list(BACKENDS)})
]
Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S, allow_inf_nan=False)]
Moment = Annotated[datetime, AfterValidator(_plausible)]
Dollars = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]
Parameters = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(check_parameters)]
# The loader reports each item as an error, so a file that has any does not load.
Decisions = Annotated[
    Any, Field(description="What an import could not carry over. Settle each item, and then delete it.")
]


class Section(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())

    # What becomes of a key that is not known, and is not an evident mistake either.
    other_keys: ClassVar[Literal["error", "warning", "free"]] = "warning"
