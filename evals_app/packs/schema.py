"""The keys of a manifest and a scenario. The loader checks files with these, and editors get JSON Schemas from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from evals_app.grading.code_checks import MinScore
from evals_app.packs.fields import Backend, Decisions, ModelName, Name, Rate, Seconds, Section, Text, Words
from evals_app.packs.limits import (
    MAX_ASSERTIONS,
    MAX_CRITERIA,
    MAX_STAND_INS,
    MAX_TAGS,
    MAX_TURNS,
)


def _as_list(written: Any) -> Any:
    return written.split(",") if isinstance(written, str) else written


_RATE = 'The share of each case\'s repeats that must pass: 0.8, "80%" or "8 of 10".'
_VERBATIM = "Send the description with nothing added."
Assertions = Annotated[list[Any], Field(max_length=MAX_ASSERTIONS)]


class Inputs(Section):
    """Any other key fills its {placeholder} in the description and expected output."""

    other_keys = "free"

    topic: str | None = Field(None, description="Fills {topic}, also in fixtures and the agent's prompt.")
    description: Text | None = Field(None, description="Replaces the scenario's description.")
    expected_output: Text | None = Field(None, description="Replaces the scenario's expected output.")
    description_append: Text | None = Field(None, description="Added to the description.")
    expected_output_append: Text | None = Field(None, description="Added to the expected output.")
    execution_backend: Backend | None = Field(None, description="Where the agent runs.")
    timeout_s: Seconds | None = Field(None, description="Seconds for one trial, judge and retries included.")
    allow_truncated: bool | None = Field(None, description="Grade an answer that was cut off.")
    min_pass_rate: Rate | None = Field(None, description=_RATE)


class Defaults(Inputs):
    """The lowest layer of inputs. Any other key fills its {placeholder}."""

    harness_name: Name | None = Field(None, description="The harness that the agent runs on.")


class Variant(Inputs):
    """One case of a matrix. Any other key fills its {placeholder}."""

    label: Name | None = Field(None, description="Names the case: scenario[label].")
    id: Name | None = Field(None, description="Used when there is no label.")
    assertions: Assertions = Field([], description="Added to the scenario's.")


class ScenarioInputs(Inputs):
    """Any other key fills its {placeholder} in the description and expected output."""

    matrix: list[Any] = Field([], description="One case for each variant.")
    matrix_file: Words | None = Field(
        None, description="More variants: CSV, TSV, .xlsx, a JSON array or JSON Lines, relative to this file."
    )


class CriterionEntry(Section):
    """One thing that the judge scores, in a call of its own."""

    other_keys = "error"

    preset: Literal["correct", "faithful", "relevant"] | None = Field(
        None, description="A ready-made rubric."
    )
    rubric_file: Words | None = Field(None, description="A text file, relative to this file.")
    rubric: Words | None = Field(None, description="The rubric itself. With a preset, it is added to that.")
    min_score: MinScore = Field(0, description="A lower score fails.")

    @model_validator(mode="after")
    def _has_one_rubric(self) -> Self:
        if not (self.preset or self.rubric or self.rubric_file):
            raise ValueError(
                'a criterion needs "rubric", "rubric_file" or "preset". Say what the judge should look for'
            )
        if self.rubric and self.rubric_file:
            raise ValueError('a criterion has both "rubric" and "rubric_file". Keep one')
        return self


class OptionalEval(Section):
    """A model scores the answer from 0 to 1."""

    other_keys = "error"

    rubric_file: Words | None = Field(None, description="A text file, relative to the scenario file.")
    rubric: Text | None = Field(None, description="The rubric itself, when there is no file.")
    min_score: MinScore = Field(0, description="A lower score fails.")
    model: ModelName | None = Field(None, description="The judge, as provider/name.")
    reference: Words | None = Field(
        None, description="The right answer, for the judge and code checks. The agent never sees it."
    )
    criteria: dict[str, Any] = Field(
        {}, max_length=MAX_CRITERIA, description="By name. Each becomes a score."
    )


class TurnEntry(Section):
    """A further message from the user."""

    other_keys = "error"

    say: Words
    assertions: Assertions = Field([], description="On the reply to this message.")


class UserEntry(Section):
    """A model that plays the user, after the description and any turns."""

    other_keys = "error"

    instructions: Words = Field(description="Who the user is, and what they want. The agent never sees this.")
    model: ModelName | None = Field(None, description="As provider/name. Defaults as the judge does.")
    max_turns: int = Field(10, ge=2, le=MAX_TURNS, description="The most messages that the agent answers.")


class ScenarioFile(Section):
    """One task for the agent, and the checks on its answer."""

    id: Name | None = Field(None, description="Defaults to the file's name.")
    description: Words = Field(description="The task.")
    expected_output: Text | None = Field(None, description="Shown to the agent and the judge.")
    verbatim: bool | None = Field(None, description=_VERBATIM)
    history: Any = Field(None, description="Earlier messages in OpenAI's chat format, or a file of them.")
    fixtures: list[Words] = Field(
        [], description="Text files and images for the task, relative to this file."
    )
    mcp_providers: list[Name] = Field([], description="Replaces the manifest's MCP servers.")
    workspace: dict[str, Words] = Field({}, description="By workspace path, a file or folder to put there.")
    tools: list[Any] = Field([], max_length=MAX_STAND_INS, description="Stand-in tools.")
    state: Any = Field(None, description="What tools read and change: a mapping, or a JSON file.")
    turns: list[Any] = Field([], max_length=MAX_TURNS, description="Further messages from the user.")
    user: UserEntry | None = None
    tags: Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)] = Field(
        [], max_length=MAX_TAGS, description="For --tag."
    )
    assertions: Assertions = Field([], description="All must pass.")
    optional_eval: OptionalEval | None = None
    inputs: ScenarioInputs | None = None
    needs_decision: Decisions = None
    allow_truncated: bool | None = Field(None, description="Grade an answer that was cut off.")
    min_pass_rate: Rate | None = Field(None, description=_RATE)


class ManifestFile(Section):
    """harness.yaml: which agent a pack checks."""

    agent_provider_id: Name | None = Field(None, description="The agent's id. Defaults to the folder's name.")
    mcp_providers: list[Name] = Field([], description="MCP catalog ids for every scenario.")
    defaults: Defaults | None = None
    needs_decision: Decisions = None
    verbatim: bool | None = Field(None, description=_VERBATIM)
    assertions: Assertions = Field([], description="Added to those of every scenario.")
    optional_eval: OptionalEval | None = Field(None, description="For every scenario, whose own keys win.")
    min_pass_rate: Rate | None = Field(None, description=_RATE)
    min_pack_pass_rate: Rate | None = Field(
        None, description='The share of all the pack\'s trials that must pass: 0.9, "90%" or "9 of 10".'
    )
