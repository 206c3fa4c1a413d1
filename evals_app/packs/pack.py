"""A pack with everything read in. This is what a run freezes, so that workers need no files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from evals_app.grading.findings import JUDGE_SCORE
from evals_app.packs.fields import Rate
from evals_app.packs.placeholders import fill, fill_all, fill_arguments, fill_assertion, fillable_texts
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json, strings_in
from harnesses_app.runtime.layers import InitialFile

DEFAULT_TOPIC = "User harness"
DEFAULT_EXPECTED_OUTPUT = "Useful output."
# Starts the key of a fixture that is an image, whose text in the pack is a `data:` URL.
IMAGE_KEY_PREFIX = "image-"


class Criterion(Frozen):
    """One thing that the judge scores, in a call of its own."""

    name: str
    text: str
    min_score: float = 0


class Rubric(Frozen):
    text: str = ""
    # The least score for `text`. With criteria and no text, it is the least for their mean.
    min_score: float = 0
    model: str | None = None
    criteria: list[Criterion] = []

    @property
    def calls(self) -> list[Criterion]:
        """What the judge is asked: the rubric's own text, and each criterion."""
        if self.criteria and not self.text:
            return self.criteria
        return [Criterion(name=JUDGE_SCORE, text=self.text, min_score=self.min_score), *self.criteria]

    @property
    def min_mean(self) -> float | None:
        return self.min_score if self.criteria and not self.text and self.min_score else None

    @property
    def can_fail(self) -> bool:
        return bool(self.min_score) or any(criterion.min_score for criterion in self.criteria)

    def filled(self, inputs: Mapping[str, str]) -> "Rubric":
        criteria = [each.model_copy(update={"text": fill(each.text, inputs)}) for each in self.criteria]
        return self.model_copy(update={"text": fill(self.text, inputs), "criteria": criteria})


@dataclass(frozen=True, slots=True)
class Variant:
    label: str
    inputs: dict[str, str]
    settings: Json
    # Given `list` itself, pydantic would parse its text signature, which slows every start by several ms.
    assertions: list[Json] = field(default_factory=lambda: [])  # noqa: PIE807
    # The inputs that are lists or mappings, and that an assertion or a stand-in tool takes as such.
    structures: Json = field(default_factory=lambda: {})  # noqa: PIE807
    # All the case's fixtures, if its inputs choose any of them.
    fixtures: list[tuple[str, str]] | None = None


class WorkspaceFile(Frozen):
    path: str
    # In the pack's texts, where a file that is not text is in base64.
    key: str
    is_binary: bool = False


class StandInCase(Frozen):
    when: Json = {}
    returns: Any = None
    error: str | None = None


class StandIn(Frozen):
    name: str
    description: str
    parameters: Json
    cases: list[StandInCase]
    # For a tool that a function of the user's answers: its entry point and stored files.
    code: Json | None = None

    @property
    def as_text(self) -> str:
        return to_json(self, exclude=None if self.code else {"code"}).decode()


class SimulatedUser(Frozen):
    instructions: str
    model: str | None = None
    # The most messages that the agent answers, with the description and the written turns.
    max_turns: int


class Scenario(Frozen):
    id: str
    file: str
    description: str
    expected_output: str = DEFAULT_EXPECTED_OUTPUT
    # Each fixture's path as written, and its key in the pack's texts.
    fixtures: list[tuple[str, str]] = []
    mcp_providers: list[str] = []
    workspace: list[WorkspaceFile] = []
    tools: list[StandIn] = []
    # In the pack's texts: the JSON that each trial's state starts as.
    state_key: str | None = None
    # The messages before the description, in OpenAI's chat format.
    history: list[Json] = []
    is_verbatim: bool = False
    turns: list[str] = []
    user: SimulatedUser | None = None
    tags: list[str] = []
    # Those of one turn have its number under `turn`.
    assertions: list[Json] = []
    rubric: Rubric | None = None
    # The right answer, for the judge and for code checks.
    reference: str | None = None
    inputs: dict[str, str] = {}
    structures: Json = {}
    settings: Json = {}
    variants: list[Variant] = []

    @cached_property
    def has_fixed_assertions(self) -> bool:
        """Whether the assertions have no placeholders, and so are the same for every case."""
        return not any("{" in text for text in self.assertion_templates)

    @cached_property
    def assertion_templates(self) -> list[str]:
        """The texts that inputs fill in the assertions which all the cases share."""
        return fillable_texts(self.assertions)

    @property
    def all_assertions(self) -> list[Json]:
        """Its own and those of all its variants, before inputs fill them."""
        return self.assertions + [fields for variant in self.variants for fields in variant.assertions]

    @property
    def fixture_keys(self) -> set[str]:
        """The keys in the pack's texts of the fixtures of all its cases."""
        layers = [self.fixtures, *(variant.fixtures for variant in self.variants)]
        return {key for fixtures in layers for _, key in fixtures or ()}

    @cached_property
    def judge_templates(self) -> list[str]:
        """What inputs fill for the judge, and never for the agent."""
        texts = [call.text for call in self.rubric.calls] if self.rubric else []
        return [*texts, self.reference] if self.reference else texts

    @cached_property
    def further_templates(self) -> list[str]:
        """The texts that inputs fill beside the first message: later turns, stand-ins and the user's instructions."""
        cases = [case.model_dump(exclude_none=True) for tool in self.tools for case in tool.cases]
        instructions = [self.user.instructions] if self.user else []
        return [*self.turns, *strings_in(cases), *instructions]


class Pack(Frozen):
    name: str
    agent_id: str
    harness_name: str | None = None
    inputs: dict[str, str] = {}
    structures: Json = {}
    settings: Json = {}
    min_pack_pass_rate: Rate | None = None
    scenarios: list[Scenario] = []
    # Fixture texts by digest, so that one shared by many scenarios is stored once.
    texts: dict[str, str] = {}

    @property
    def digest(self) -> str:
        """A hash of the pack's contents, which identifies its version.

        Fields at their defaults are left out, so that a field added in a later release makes no new version.
        """
        return digest_of(self.model_dump_json(exclude_defaults=True))

    def cases(self) -> list["Case"]:
        return [case for scenario in self.scenarios for case in self.cases_of(scenario)]

    def cases_of(self, scenario: Scenario) -> list["Case"]:
        return [Case(self, scenario, variant) for variant in scenario.variants or [Variant("", {}, {})]]

    def initial_files(self, scenario: Scenario) -> list[InitialFile]:
        return [
            InitialFile(
                path=file.path, content=self.texts[file.key], encoding="base64" if file.is_binary else "text"
            )
            for file in scenario.workspace
        ]


@dataclass(frozen=True, slots=True)
class Task:
    """What the agent is asked in one case, with all placeholders filled."""

    description: str
    expected_output: str
    topic: str
    mcp_providers: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    tools: tuple[StandIn, ...] = ()
    workspace: tuple[WorkspaceFile, ...] = ()
    state_key: str | None = None
    history: tuple[Json, ...] = ()
    is_verbatim: bool = False
    # The keys, in the pack's texts, of the images that go with the description.
    image_keys: tuple[str, ...] = ()
    user: SimulatedUser | None = None

    @property
    def message(self) -> str:
        if self.is_verbatim:
            return self.description
        return f"{self.description}\n\nExpected output: {self.expected_output}"

    @property
    def as_written(self) -> str:
        """The message for the user's own agent.

        That agent's code may parse its input, so the default expected output is not added.
        """
        return self.description if self.expected_output == DEFAULT_EXPECTED_OUTPUT else self.message

    @property
    def digest(self) -> str:
        return digest_of("\0".join([self.topic, self.whole, *self.mcp_providers]))

    @property
    def whole(self) -> str:
        """The messages, tools and files that the agent is given, as one text that can be compared."""
        parts = [f"Earlier: {to_json(message).decode()}" for message in self.history]
        parts += [self.message, *(f"Image: {key}" for key in self.image_keys)]
        parts += [f"Then: {turn}" for turn in self.turns]
        if self.user:
            parts.append(f"Then a simulated user, up to turn {self.user.max_turns}: {self.user.instructions}")
        parts += [f"Tool: {tool.as_text}" for tool in self.tools]
        if self.state_key:
            parts.append(f"State: {self.state_key[:12]}")
        return "\n\n".join(parts + [f"File: {file.path} ({file.key[:12]})" for file in self.workspace])


@dataclass(frozen=True, slots=True)
class Case:
    """One variant of one scenario. A scenario without a matrix has a single case."""

    pack: Pack
    scenario: Scenario
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.scenario.id}[{self.variant.label}]" if self.variant.label else self.scenario.id

    @property
    def inputs(self) -> dict[str, str]:
        return {"topic": DEFAULT_TOPIC, **self.pack.inputs, **self.scenario.inputs, **self.variant.inputs}

    @property
    def structures(self) -> Json:
        """The inputs that are lists or mappings. A later layer wins, also where it gives a text."""
        merged: Json = {}
        if not (self.pack.structures or self.scenario.structures or self.variant.structures):
            return merged
        for layer in (self.pack, self.scenario, self.variant):
            kept = {name: value for name, value in merged.items() if name not in layer.inputs}
            merged = kept | layer.structures
        return merged

    @property
    def settings(self) -> Json:
        """`execution_backend`, `timeout_s`, `allow_truncated` and `min_pass_rate`, where they are set."""
        return self.pack.settings | self.scenario.settings | self.variant.settings

    @property
    def assertions(self) -> list[Json]:
        written = self.scenario.assertions
        if self.has_scenario_assertions:
            return written
        inputs, structures = self.inputs, self.structures
        return [fill_assertion(fields, inputs, structures) for fields in written + self.variant.assertions]

    @property
    def has_scenario_assertions(self) -> bool:
        """Whether the case has exactly its scenario's assertions, with none added or filled in."""
        return self.scenario.has_fixed_assertions and not self.variant.assertions

    @property
    def fixtures(self) -> list[tuple[str, str]]:
        return self.scenario.fixtures if self.variant.fixtures is None else self.variant.fixtures

    @property
    def image_keys(self) -> tuple[str, ...]:
        return tuple(key for _, key in self.fixtures if key.startswith(IMAGE_KEY_PREFIX))

    @property
    def reference(self) -> str | None:
        written = self.scenario.reference
        return written and fill(written, self.inputs).strip()

    @property
    def has_assertions(self) -> bool:
        return bool(self.scenario.assertions or self.variant.assertions)

    @property
    def can_fail(self) -> bool:
        return self.has_assertions or bool(self.scenario.rubric and self.scenario.rubric.can_fail)

    @property
    def documents(self) -> list[str]:
        return [self.pack.texts[file.key] for file in self.scenario.workspace if not file.is_binary]

    def templates(self, inputs: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """The paragraphs of the description and of the expected output, before inputs fill them."""
        description = _paragraphs(self.scenario.description, inputs, "description", "description_append")
        expected_output = _paragraphs(
            self.scenario.expected_output, inputs, "expected_output", "expected_output_append"
        )
        return description, expected_output

    def task(self) -> Task:
        inputs = self.inputs
        topic = inputs["topic"]
        description, expected = (fill("\n\n".join(parts), inputs) for parts in self.templates(inputs))
        scenario, user = self.scenario, self.scenario.user
        for path, key in self.fixtures:
            if not key.startswith(IMAGE_KEY_PREFIX):
                heading = "" if scenario.is_verbatim else f"## Attached context ({path})\n"
                description += "\n\n" + heading + self.pack.texts[key].replace("{topic}", topic)
        return Task(
            description,
            expected,
            topic,
            mcp_providers=tuple(scenario.mcp_providers),
            turns=tuple(fill(turn, inputs) for turn in scenario.turns),
            tools=tuple(_filled_tool(tool, inputs, self.structures) for tool in scenario.tools),
            workspace=tuple(scenario.workspace),
            state_key=scenario.state_key,
            history=tuple(scenario.history),
            is_verbatim=scenario.is_verbatim,
            image_keys=self.image_keys,
            user=user and user.model_copy(update={"instructions": fill(user.instructions, inputs)}),
        )


def _paragraphs(written: str, inputs: Mapping[str, str], replacing_key: str, appending_key: str) -> list[str]:
    if replacement := inputs.get(replacing_key, "").strip():
        return [replacement]
    paragraphs = [written] if written else []
    if addition := inputs.get(appending_key, "").strip():
        paragraphs.append(addition)
    return paragraphs


def _filled_tool(tool: StandIn, inputs: Mapping[str, str], structures: Json) -> StandIn:
    cases = [
        StandInCase(
            when=fill_arguments(case.when, inputs, structures),
            returns=fill_all(case.returns, inputs),
            error=fill_all(case.error, inputs),
        )
        for case in tool.cases
    ]
    return tool.model_copy(update={"cases": cases})


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
