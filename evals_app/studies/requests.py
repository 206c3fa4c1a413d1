"""What someone may ask to have compared or explained."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from evals_app.packs.backend_names import backend_name
from evals_app.packs.fields import Seconds
from evals_app.runs.lifecycle import is_short_id
from evals_app.runs.other_agents import OtherAgents
from evals_app.runs.requests import RunRequest
from evals_app.studies.rules import GateRules
from evals_app.trials.snapshot import MAX_CONCURRENCY, MAX_REPEAT, MAX_RETRIES, RunOptions, read_parameter
from harnesses_app.definitions.fields import Input, Reference
from harnesses_app.lib.errors import UserError, closest, did_you_mean
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.repeated_flags import warnings_about_repeats
from harnesses_app.lib.text import Json, quoted

DEFAULT_REPEAT = 3
CURRENT, PINNED = "current", "pinned"
_SETTINGS = ("model", "harness", "agent", "backend")
_COMMON_PARAMETERS = ("temperature", "top_p", "top_k", "max_tokens", "seed", "reasoning_effort")
_PROMPT_KEYS = ("role", "goal", "backstory", "prompt", "system_prompt", "instructions")
_SIDE = (
    "A run's id, `last`, `pinned`, `current`, "
    "or settings such as model=openai/x,harness=support@3,agent=terse,param.temperature=0."
)


@dataclass(frozen=True)
class SideChoice:
    label: str
    # A run's id, `last` or `pinned`. Without it, the side is run now.
    stored: str | None = None
    settings: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def applied_to(self, options: RunOptions) -> RunOptions:
        parameters = options.parameters | self.settings.get("parameters", {})
        return options.model_copy(update=self.settings | {"parameters": parameters})


def is_side(text: str) -> bool:
    is_run = is_id(text, "run") or is_short_id(text)
    return is_run or text in (CURRENT, PINNED, "last") or bool(re.match(r"\s*[\w.-]+\s*=", text))


def parse_side(text: str, name: str) -> SideChoice:
    if not is_side(text):
        raise UserError(f"The {name} {quoted(text)} is not a side. {_SIDE}", field=name)
    if "=" not in text:
        return SideChoice(text, None if text == CURRENT else text)
    settings: Json = {"parameters": {}}
    given_values: dict[str, list[Any]] = {}
    # A comma starts a new setting only before a name, so a value may hold one.
    for part in re.split(r",(?=\s*[\w.-]+\s*=)", text):
        key, _, value = (piece.strip() for piece in part.partition("="))
        if key.startswith("param."):
            try:
                parameter, typed_value = read_parameter(f"{key.removeprefix('param.')}={value}")
            except ValueError as error:
                raise UserError(f"In the {name}, {error}.", field=name) from None
            settings["parameters"][parameter] = typed_value
            given_values.setdefault(f"{key} of the {name}", []).append(typed_value)
        elif key not in _SETTINGS:
            raise UserError(f'The {name} has no setting "{key}". {_advice_for_setting(key)}', field=name)
        elif not value or key in settings:
            raise UserError(f"In the {name}, give {key} once, with a value.", field=name)
        else:
            settings[key] = backend_name(value) if key == "backend" else value
    return SideChoice(text, None, settings, warnings_about_repeats(given_values))


def _advice_for_setting(key: str) -> str:
    """Say what to write in place of a setting that a side does not have."""
    prefix, _, rest = key.partition(".")
    if rest and closest(prefix, ("param", "parameters")):
        return f'Did you mean "param.{rest}"?'
    if key in _COMMON_PARAMETERS:
        return f'Did you mean "param.{key}"?'
    if key in _PROMPT_KEYS:
        return (
            "To test another prompt, write it in another agent's file and name that with agent=ID. "
            "Or run the packs, edit the agent or its harness, and compare with that run as the baseline."
        )
    choices = (
        "A side takes model, harness, agent, backend, and param.NAME for a parameter of the model's API."
    )
    return did_you_mean(key, closest(key, _SETTINGS)) or choices


class ComparisonRequest(RunRequest, GateRules, OtherAgents):
    baseline: str = Field(max_length=2000, pattern=r"^[^\x00]*$", description=_SIDE)
    candidate: str = Field(CURRENT, max_length=2000, pattern=r"^[^\x00]*$", description=_SIDE)
    repeat: int = Field(DEFAULT_REPEAT, ge=1, le=MAX_REPEAT)

    @model_validator(mode="after")
    def _names_a_pack(self) -> Self:
        """With none, the packs are those of a stored side."""
        return self

    @model_validator(mode="after")
    def _uses_its_agents(self) -> Self:
        if self.agents:
            sides = [parse_side(getattr(self, name), name) for name in ("baseline", "candidate")]
            self.check_agents_are_named([side.settings.get("agent") for side in sides])
        return self


class ExplanationRequest(Input):
    model_config = ConfigDict(extra="forbid")

    good_run_id: Reference
    bad_run_id: Reference
    scenarios: list[Reference] = Field([], max_length=1000, description="Globs of the cases to explain.")
    concurrency: int = Field(8, ge=1, le=MAX_CONCURRENCY)
    timeout_s: Seconds | None = None
    retries: int = Field(RunOptions.model_fields["retries"].default, ge=0, le=MAX_RETRIES)
    max_trials: int | None = Field(None, ge=1, le=10**9)
    max_cost: float | None = Field(None, gt=0, le=1e9, description="In dollars.")
    dry_run: bool = False


class ResumeRequest(Input):
    """With neither limit it has what was left of its budget, or the same budget again if that ran out."""

    model_config = ConfigDict(extra="forbid")

    max_trials: int | None = Field(None, ge=2, le=10**9, description="How many more trials it may run.")
    max_cost: float | None = Field(None, gt=0, le=1e9, description="How many more dollars it may spend.")

    @property
    def has_limits(self) -> bool:
        return bool(self.max_trials or self.max_cost)
