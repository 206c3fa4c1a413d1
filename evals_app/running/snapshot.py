"""What a run freezes, so that later edits cannot rewrite it. It never holds a secret."""

from evals_app.packs.pack import Rubric, digest_of
from harnesses_app.runtime.frozen import Frozen
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES
from harnesses_app.runtime.text import Json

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
    repeat: int = 1
    concurrency: int = 8
    timeout_s: float | None = None
    retries: int = DEFAULT_RETRIES
    fail_fast: bool = False
    allow_skips: bool = False
    record_stats: bool = True
    # From the variables of whoever started the run, for where nothing else chooses.
    default_model: str | None = None
    default_judge: str | None = None
    default_backend: str | None = None


class Snapshot(Frozen):
    layers: list[Layer]
    model: ModelChoice
    # By the model that a rubric names, or "" where it names none.
    judges: dict[str, ModelChoice] = {}
    domain_context: str = ""
    # For cases that choose none.
    default_backend: str = "inprocess"
    # The pack's folder, where `regrade` looks for its current checks.
    folder: str | None = None

    def judge(self, rubric: Rubric) -> ModelChoice:
        return self.judges[rubric.model or ""]

    @property
    def harness(self) -> str:
        layer = next(layer for layer in reversed(self.layers) if layer.kind == "harness")
        return f"{layer.name}@{layer.revision}"

    @property
    def agent_digest(self) -> str:
        """Changes with whatever the agent adds to a request, but for its model."""
        agent = self.layers[-1].model_dump_json(exclude={"revision", "model"}, exclude_defaults=True)
        return digest_of(agent + str(sorted(self.model.parameters.items())))

    def backend(self, options: RunOptions, case_settings: Json) -> str:
        return options.backend or case_settings.get("execution_backend") or self.default_backend
