"""A pack with everything read in. This is what a run freezes, so that workers need no files."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from harnesses_app.runtime.frozen import Frozen
from harnesses_app.runtime.text import Json

DEFAULT_TOPIC = "User harness"
DEFAULT_EXPECTED_OUTPUT = "Useful output."
PLACEHOLDER = re.compile(r"\{([^{}\n]{1,200})\}")


class Rubric(Frozen):
    text: str = ""
    min_score: float = 0
    model: str | None = None


@dataclass(frozen=True, slots=True)
class Variant:
    label: str
    inputs: dict[str, str]
    settings: Json


class Scenario(Frozen):
    id: str
    file: str
    description: str
    expected_output: str = DEFAULT_EXPECTED_OUTPUT
    # Each fixture's path as written, and its key in the pack's texts.
    fixtures: list[tuple[str, str]] = []
    mcp_providers: list[str] = []
    assertions: list[Json] = []
    rubric: Rubric | None = None
    inputs: dict[str, str] = {}
    settings: Json = {}
    variants: list[Variant] = []

    @property
    def can_fail(self) -> bool:
        return bool(self.assertions or (self.rubric and self.rubric.min_score))


class Pack(Frozen):
    name: str
    agent_id: str
    harness_name: str | None = None
    inputs: dict[str, str] = {}
    settings: Json = {}
    scenarios: list[Scenario] = []
    # Fixture texts by digest, so that one shared by many scenarios is stored once.
    texts: dict[str, str] = {}

    @property
    def digest(self) -> str:
        """Without defaults, so that a field added in a later release makes no new version."""
        return digest_of(self.model_dump_json(exclude_defaults=True))

    def cases(self) -> list["Case"]:
        return [case for scenario in self.scenarios for case in self.cases_of(scenario)]

    def cases_of(self, scenario: Scenario) -> list["Case"]:
        return [Case(self, scenario, variant) for variant in scenario.variants or [Variant("", {}, {})]]


@dataclass(frozen=True, slots=True)
class Task:
    """What the agent is asked."""

    description: str
    expected_output: str
    topic: str
    mcp_providers: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return f"{self.description}\n\nExpected output: {self.expected_output}"

    @property
    def digest(self) -> str:
        return digest_of("\0".join([self.topic, self.message, *self.mcp_providers]))


@dataclass(frozen=True, slots=True)
class Case:
    pack: Pack
    scenario: Scenario
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.scenario.id}[{self.variant.label}]" if self.variant.label else self.scenario.id

    @property
    def inputs(self) -> dict[str, str]:
        return {"topic": DEFAULT_TOPIC} | self.pack.inputs | self.scenario.inputs | self.variant.inputs

    @property
    def settings(self) -> Json:
        """`execution_backend`, `timeout_s`, `allow_truncated` and `min_pass_rate`, where they are set."""
        return self.pack.settings | self.scenario.settings | self.variant.settings

    def templates(self, inputs: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """The paragraphs of the description and of the expected output, before inputs fill them."""

        def paragraphs(key: str, written: str) -> list[str]:
            if replacement := inputs.get(key, "").strip():
                return [replacement]
            return list(filter(None, [written, inputs.get(f"{key}_append", "").strip()]))

        scenario = self.scenario
        return paragraphs("description", scenario.description), paragraphs(
            "expected_output", scenario.expected_output
        )

    def task(self) -> Task:
        inputs = self.inputs
        topic = inputs["topic"]
        description, expected = (fill("\n\n".join(parts), inputs) for parts in self.templates(inputs))
        for path, key in self.scenario.fixtures:
            description += (
                f"\n\n## Attached context ({path})\n{self.pack.texts[key].replace('{topic}', topic)}"
            )
        return Task(description, expected, topic, tuple(self.scenario.mcp_providers))


def fill(template: str, inputs: Mapping[str, str]) -> str:
    """One pass, so that braces in a value stay text. Only `{topic}` is filled there too."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in inputs:
            return match[0]
        return (
            inputs[match[1]] if match[1] == "topic" else inputs[match[1]].replace("{topic}", inputs["topic"])
        )

    return PLACEHOLDER.sub(value, template)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
