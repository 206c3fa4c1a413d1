"""What someone may ask to have tried, and the arms that it comes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal

from pydantic import Field
from pydantic_core import to_json

from evals_app.packs.fields import ModelName, Name
from evals_app.packs.limits import MAX_ARMS
from evals_app.runs.other_agents import OtherAgents
from evals_app.runs.requests import RunRequest
from evals_app.studies.requests import CURRENT, DEFAULT_REPEAT, SideChoice, is_side, parse_side
from evals_app.trials.snapshot import MAX_REPEAT
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted

ARM_SYNTAX = "`current`, or settings such as agent=terse or model=openai/x,harness=support@3"


class ExperimentRequest(RunRequest, OtherAgents):
    models: list[ModelName] = Field(
        [], max_length=MAX_ARMS, description="Each is run on each of `harnesses`."
    )
    harnesses: list[Name] = Field([], max_length=MAX_ARMS, description="Each is NAME, or NAME@REVISION.")
    arms: list[Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]] = Field(
        [], max_length=MAX_ARMS, description=f"More arms. Each is {ARM_SYNTAX}."
    )
    model: ModelName | None = Field(None, description="For the arms that name no model.")
    harness: Name | None = Field(None, description="For the arms that name no harness.")
    repeat: int = Field(DEFAULT_REPEAT, ge=1, le=MAX_REPEAT)
    fail_fast: Literal[False] = Field(
        False, description="An experiment needs its failures, so it never stops at one."
    )


@dataclass(frozen=True)
class ArmChoice:
    side: SideChoice
    # Whether it was written as a side. Otherwise it is a combination of a model and a harness.
    is_added: bool

    @property
    def label(self) -> str:
        """Its settings, short enough for a table."""
        settings = self.side.settings
        parts = [f"agent {settings['agent']}"] if "agent" in settings else []
        parts += [settings[name] for name in ("model", "harness") if name in settings]
        parts += [f"backend {settings['backend']}"] if "backend" in settings else []
        for name, value in settings.get("parameters", {}).items():
            parts.append(f"{name}={value if isinstance(value, str) else to_json(value).decode()}")
        return " ".join(" · ".join(parts).split()) or CURRENT


def choose_arms(models: Sequence[str], harnesses: Sequence[str], sides: Sequence[str]) -> list[ArmChoice]:
    """Every combination of a model and a harness, and then an arm for each side."""
    axes = [
        [(name, value) for value in values]
        for name, values in (("model", models), ("harness", harnesses))
        if values
    ]
    arms = []
    for settings in product(*axes) if axes else ():
        text = ",".join(f"{name}={value}" for name, value in settings)
        arms.append(ArmChoice(SideChoice(text, None, dict(settings)), is_added=False))
    arms += [ArmChoice(_live_side(text), is_added=True) for text in sides]
    if len(arms) < 2:
        raise UserError(
            f"An experiment needs at least two arms, and this has {'one' if arms else 'none'}. "
            "Give two models or two harnesses, or add an arm such as `current` or `agent=ID`.",
            field="models",
        )
    if len(arms) > MAX_ARMS:
        raise UserError(
            f"That is {len(arms)} arms, over the limit of {MAX_ARMS}. Try fewer models or harnesses at a time.",
            field="models",
        )
    return arms


def _live_side(text: str) -> SideChoice:
    if not is_side(text) and not text.endswith(".json"):
        raise UserError(f"{quoted(text)} is not an arm. An arm is {ARM_SYNTAX}.", field="arms")
    if text != CURRENT and not (is_side(text) and "=" in text):
        raise UserError(
            f"{quoted(text)} stands for a stored run, which cannot be an arm: arms are run together, so that they "
            "meet the same provider and the same judge. Give its settings, such as model=openai/x,harness=support@3, "
            "or use `tackroom compare`.",
            field="arms",
        )
    try:
        return parse_side(text, f"arm {quoted(text)}")
    except UserError as error:
        raise UserError(str(error), field="arms") from None
