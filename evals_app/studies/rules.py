"""What makes a comparison's candidate worse. The command, REST, schedules and forms all take these fields."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from evals_app.packs.fields import Name
from harnesses_app.lib.text import clip, quoted

SMALLEST_TOLERANCE, LARGEST_TOLERANCE = 0.005, 0.5
LARGEST_INCREASE = 1000
MAX_SCORE_LIMITS = 100
# In `max_score_drop`, the key of the limit for the scores that have none of their own.
EVERY_SCORE = "*"
_NUMBER = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*(%?)\s*")


def read_share(written: Any) -> float:
    """A share, written as 10% or as 0.1. A bare 10 could mean either 10% or 1,000%, so it is refused."""
    match = _NUMBER.fullmatch(written) if isinstance(written, str) else None
    if match and match[2]:
        return float(match[1]) / 100
    number = float(match[1]) if match else written
    if isinstance(number, bool) or not isinstance(number, int | float) or not number >= 0:
        raise ValueError(f"write a share such as 10% or 0.1, not {quoted(str(written), 40)}")
    if number >= 1:
        shown = match[1] if match else clip(str(written), 40)
        raise ValueError(f"write {shown}% with its sign, or a share below 1 such as 0.1")
    return float(number)


def read_tolerance(written: Any) -> float:
    share = read_share(written)
    if not SMALLEST_TOLERANCE <= share <= LARGEST_TOLERANCE:
        raise ValueError(f"must be from {SMALLEST_TOLERANCE:.1%} to {LARGEST_TOLERANCE:.0%}")
    return share


def read_score_drop(written: Any) -> float:
    drop = read_share(written)
    if drop >= 1:
        raise ValueError("must be below 1, since scores go from 0 to 1")
    return drop


def read_increase(written: Any) -> float:
    """In JSON, a number of 1 or more can only be a ratio, as 1.5 is for 150%."""
    is_number = isinstance(written, int | float) and not isinstance(written, bool)
    increase = written if is_number and written >= 1 else read_share(written)
    if increase > LARGEST_INCREASE:
        raise ValueError(f"must be at most {LARGEST_INCREASE:,.0%}")
    return float(increase)


def read_named_score_drop(text: str) -> tuple[str, float]:
    """[NAME=]DROP, as it is written on the command line and in forms."""
    name, equals, drop = text.rpartition("=")
    if equals and not name.strip():
        raise ValueError("write the score's name before the =, such as accuracy=0.1")
    return name.strip() or EVERY_SCORE, read_score_drop(drop)


def _as_score_limits(written: Any) -> Any:
    return written if isinstance(written, dict) else {EVERY_SCORE: written}


Tolerance = Annotated[float, BeforeValidator(read_tolerance, json_schema_input_type=float | str)]
Increase = Annotated[float, BeforeValidator(read_increase, json_schema_input_type=float | str)]
ScoreDrop = Annotated[float, BeforeValidator(read_score_drop, json_schema_input_type=float | str)]
ScoreLimits = Annotated[
    dict[Name, ScoreDrop],
    Field(max_length=MAX_SCORE_LIMITS),
    BeforeValidator(_as_score_limits, json_schema_input_type=float | str | dict[str, float | str]),
]


class GateRules(BaseModel):
    model_config = ConfigDict(defer_build=True)

    tolerance: Tolerance | None = Field(
        None,
        description='Such as "10%". Run until the candidate is shown to be worse, or to be within this drop.',
    )
    max_score_drop: ScoreLimits = Field(
        {}, description='One limit for every score, or limits by name, where "*" stands for the other scores.'
    )
    max_cost_increase: Increase | None = Field(None, description='Such as "20%".')
    max_latency_increase: Increase | None = Field(None, description='Such as "50%".')

    @property
    def rules(self) -> "GateRules":
        """These fields alone, for a request that has others too."""
        return GateRules(**{name: getattr(self, name) for name in GateRules.model_fields})
