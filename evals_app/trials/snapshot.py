"""What a run freezes, so that later edits cannot rewrite it. It never holds a secret."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from evals_app.grading.assertions import embedding_model_names, without_score_names
from evals_app.packs.pack import Case, Rubric, Scenario, digest_of
from evals_app.packs.scenarios.code_checks import stored_code_checks, values_in_digest
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json, is_deeper_than, parse_finite_json, quoted
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.providers.choice import EmbeddingChoice, ModelChoice, check_parameters
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES

DEFAULT_TIMEOUT_S = 300.0
# 2: inputs fill rubrics, and the judge sees tool calls.
GRADING_VERSION = 2
MAX_TRIALS = 200_000
MAX_PARAMETER_DEPTH = 100
MAX_REPEAT = 10_000
MAX_CONCURRENCY = 512
MAX_RETRIES = 20


class RunOptions(Frozen):
    model: str | None = None
    parameters: Json = {}
    judge_model: str | None = None
    judge_parameters: Json = {}
    use_judge: bool = True
    harness: str | None = None
    # The id of another agent, which is tested in place of each pack's own.
    agent: str | None = None
    backend: str | None = None
    scenarios: list[str] = []
    tags: list[str] = []
    # Exact cases, each as AGENT/CASE.
    cases: list[str] | None = None
    repeat: int = 1
    concurrency: int = 8
    timeout_s: float | None = None
    retries: int = DEFAULT_RETRIES
    fail_fast: bool = False
    allow_skips: bool = False
    record_stats: bool = True
    max_trials: int | None = None
    max_cost: float | None = None
    # The run whose answers and verdicts are taken, and the run whose failures choose the cases.
    reuse: str | None = None
    only_failed: str | None = None
    # These come from the variables of whoever started the run. They apply where no flag or file chooses.
    default_model: str | None = None
    default_judge: str | None = None
    default_backend: str | None = None


class Snapshot(Frozen):
    layers: list[Layer]
    model: ModelChoice
    # Keyed by the model that a rubric names. The key "" is for rubrics that name none.
    judges: dict[str, ModelChoice] = {}
    # Keyed by the name that a `similar` check gives, or by the default model's if it gives none.
    embedding_models: dict[str, EmbeddingChoice] = {}
    # Keyed by the model that a scenario's `user` names. The key "" is for those that name none.
    user_models: dict[str, ModelChoice] = {}
    domain_context: str = ""
    # The backend of cases that do not choose one.
    default_backend: str = "inprocess"
    # The pack's folder, where `regrade` looks for its current checks.
    folder: str | None = None
    # Each case's checks digest. Set only for a run imported from a report, whose pack has no checks to compute it from.
    check_digests: dict[str, str] | None = None
    # Runs of the first release have 1, and are still graded as they were when they are resumed or rechecked.
    grading_version: int = 1

    @property
    def is_imported(self) -> bool:
        """Whether the run was read from a report, which holds no prompts, tasks, checks or rubrics."""
        return self.check_digests is not None

    @property
    def judge_sees_tool_calls(self) -> bool:
        return self.grading_version >= 2

    def rubric(self, case: Case) -> Rubric | None:
        """The case's rubric as the judge reads it."""
        rubric = case.scenario.rubric
        return rubric.filled(case.inputs) if rubric and self.grading_version >= 2 else rubric

    def judge(self, rubric: Rubric) -> ModelChoice:
        return self.judges[rubric.model or ""]

    def judge_key(self, scenario: Scenario) -> str:
        """Identifies a rubric, before inputs fill it, together with its judge. Blank if the scenario has none.

        How well a judge agrees with people is counted by this key. Trials store it, so a change needs a migration.
        """
        rubric = scenario.rubric
        judge = self.judges.get(rubric.model or "") if rubric else None
        if rubric is None or judge is None:
            return ""
        asked = [(call.name, call.text, float(call.min_score)) for call in rubric.calls]
        parameters = sorted(judge.parameters.items())
        return digest_of(
            to_json([asked, rubric.min_mean, judge.label, parameters, self.domain_context]).decode()
        )

    def user_model(self, case: Case) -> ModelChoice | None:
        user = case.scenario.user
        return self.user_models.get(user.model or "") if user else None

    @property
    def harness(self) -> str:
        layer = next(layer for layer in reversed(self.layers) if layer.kind == "harness")
        return f"{layer.name}@{'draft' if layer.revision is None else layer.revision}"

    @property
    def agent_digest(self) -> str:
        """A digest of the agent's own layer and the model's parameters, without the choice of model."""
        agent = self.layers[-1].model_dump_json(exclude={"revision", "model"}, exclude_defaults=True)
        return digest_of(agent + str(sorted(self.model.parameters.items())))

    def checks_digest(self, case: Case, *, use_judge: bool) -> str:
        """A digest of all that decides whether an answer passes. Two trials can be compared if theirs are equal."""
        if self.check_digests is not None:
            return self.check_digests.get(case.name, "")
        judging = self._judging(case) if use_judge else None
        checks = sorted(to_json(without_score_names(fields)) for fields in case.assertions)
        checks += self._embedding_settings(case)
        if user_model := self.user_model(case):
            checks.append(to_json(["user", user_model.label, sorted(user_model.parameters.items())]))
        if values := values_in_digest(case):
            checks.append(to_json(values))
        return digest_of(str([checks, judging, bool(case.settings.get("allow_truncated"))]))[:16]

    def grades_alike(self, scenario: Scenario) -> bool:
        """Whether it is certain that nothing in `checks_digest` differs between the scenario's cases."""
        if self.is_imported or scenario.rubric or not scenario.has_fixed_assertions:
            return False
        if any(variant.assertions or variant.settings for variant in scenario.variants):
            return False
        return not any(stored_code_checks(scenario))

    def _judging(self, case: Case) -> list[object] | None:
        """All that decides whether the judge passes the case. A score that cannot fail it decides nothing."""
        rubric = self.rubric(case)
        judge = self.judges.get(rubric.model or "") if rubric and rubric.can_fail else None
        if rubric is None or judge is None:
            return None
        parts = [
            rubric.text,
            rubric.min_score,
            judge.label,
            sorted(judge.parameters.items()),
            self.domain_context,
        ]
        # The rest is added only where it applies, so that other cases keep the digest of the first release.
        deciding = [
            (each.text, each.min_score) for each in rubric.criteria if each.min_score or rubric.min_mean
        ]
        if deciding:
            parts.append(sorted(deciding))
        if case.reference:
            parts.append(("reference", case.reference))
        scenario = case.scenario
        has_tools = scenario.tools or scenario.workspace or scenario.mcp_providers
        reports_calls = self.model.external and self.model.external.shows_its_work
        if self.judge_sees_tool_calls and (has_tools or reports_calls):
            parts.append("tool calls")
        return parts

    def _embedding_settings(self, case: Case) -> list[bytes]:
        """The name and parameters of each embedding model that the case uses. Most cases use none."""
        if not self.embedding_models:
            return []
        names = embedding_model_names(case.assertions) & self.embedding_models.keys()
        models = [self.embedding_models[name] for name in names]
        return sorted(to_json([model.label, sorted(model.parameters.items())]) for model in models)

    def backend(self, options: RunOptions, case_settings: Json) -> str:
        return options.backend or case_settings.get("execution_backend") or self.default_backend


def names_digest(check_names: Iterable[str]) -> str:
    """Stands in for a checks digest in the original runner's reports, which give only names. It starts with "?"."""
    return "?" + ",".join(sorted(check_names))


def read_parameter(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where a value that is JSON has its type. Raises ValueError."""
    name, equals, written = text.partition("=")
    if not (name.strip() and equals):
        raise ValueError(f"write KEY=VALUE, such as temperature=0, not {text!r}")
    check_parameters({name.strip(): written})
    value = written
    with suppress(ValueError):
        value = parse_finite_json("0" + written if written.startswith(".") else written)
    if is_deeper_than(value, MAX_PARAMETER_DEPTH):
        raise ValueError(f"the value of {quoted(name.strip())} has more than {MAX_PARAMETER_DEPTH} levels")
    return name.strip(), value
