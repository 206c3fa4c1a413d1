"""What a run freezes, so that later edits cannot rewrite it. It never holds a secret."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from evals_app.grading.assertions import without_score_names
from evals_app.packs.code_checks import values_in_digest
from evals_app.packs.pack import Case, Rubric, digest_of
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json, parse_json
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.providers.choice import ModelChoice, check_parameters
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES

DEFAULT_TIMEOUT_S = 300.0
MAX_TRIALS = 200_000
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
    backend: str | None = None
    scenarios: list[str] = []
    tags: list[str] = []
    repeat: int = 1
    concurrency: int = 8
    timeout_s: float | None = None
    retries: int = DEFAULT_RETRIES
    fail_fast: bool = False
    allow_skips: bool = False
    record_stats: bool = True
    max_trials: int | None = None
    max_cost: float | None = None
    # These come from the variables of whoever started the run. They apply where no flag or file chooses.
    default_model: str | None = None
    default_judge: str | None = None
    default_backend: str | None = None


class Snapshot(Frozen):
    layers: list[Layer]
    model: ModelChoice
    # Keyed by the model that a rubric names. The key "" is for rubrics that name none.
    judges: dict[str, ModelChoice] = {}
    domain_context: str = ""
    # The backend of cases that do not choose one.
    default_backend: str = "inprocess"
    # The pack's folder, where `regrade` looks for its current checks.
    folder: str | None = None
    # Each case's checks digest. Set only for a run imported from a report, whose pack has no checks to compute it from.
    check_digests: dict[str, str] | None = None

    def judge(self, rubric: Rubric) -> ModelChoice:
        return self.judges[rubric.model or ""]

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
        rubric, judging = case.scenario.rubric, None
        # A score that cannot fail the case decides nothing.
        if use_judge and rubric and rubric.min_score and (judge := self.judges.get(rubric.model or "")):
            judging = [
                rubric.text,
                rubric.min_score,
                judge.label,
                sorted(judge.parameters.items()),
                self.domain_context,
            ]
        checks = sorted(to_json(without_score_names(fields)) for fields in case.assertions)
        if values := values_in_digest(case):
            checks.append(to_json(values))
        return digest_of(str([checks, judging, bool(case.settings.get("allow_truncated"))]))[:16]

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
    with suppress(ValueError):
        return name.strip(), parse_json("0" + written if written.startswith(".") else written)
    return name.strip(), written
