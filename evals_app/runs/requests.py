"""What someone may ask the workers for. The API, the pages, schedules and `run --server` all send this."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from evals_app.packs.catalogs.schema import AgentEntry
from evals_app.packs.fields import Backend, ModelName, Name, Seconds
from evals_app.packs.limits import MAX_TAGS, MAX_TEXT_BYTES
from evals_app.packs.pack import Pack, Scenario, digest_of
from evals_app.packs.received import ReceivedPack
from evals_app.runs.provenance import Provenance
from evals_app.trials.snapshot import MAX_CONCURRENCY, MAX_REPEAT, MAX_RETRIES, MAX_TRIALS, RunOptions
from harnesses_app.definitions.fields import Input, Reference
from harnesses_app.lib.text import Json
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.providers.choice import check_parameters

MAX_PACKS = 200
Parameters = Annotated[Json, AfterValidator(check_parameters)]


class RunFields(Input):
    # An option that this release does not know would change what is tested.
    model_config = ConfigDict(extra="forbid")

    pack: Name | None = Field(None, description="An agent's id. Give this, or `packs`.")
    packs: list[Name] = Field([], max_length=MAX_PACKS)
    model: ModelName | None = Field(None, description="A model's id, or provider/name.")
    parameters: Parameters = {}
    harness: Name | None = Field(None, description="NAME, or NAME@REVISION.")
    judge_model: ModelName | None = None
    judge_parameters: Parameters = {}
    backend: Backend | None = None
    scenarios: list[Annotated[str, Field(max_length=512)]] = Field([], max_length=1000, description="Globs.")
    tags: list[Name] = Field([], max_length=MAX_TAGS, description="Only scenarios with one of these.")
    repeat: int = Field(1, ge=1, le=MAX_REPEAT)
    concurrency: int = Field(8, ge=1, le=MAX_CONCURRENCY, description="Trials at once on each worker.")
    timeout_s: Seconds | None = None
    retries: int = Field(RunOptions.model_fields["retries"].default, ge=0, le=MAX_RETRIES)
    fail_fast: bool = False
    allow_skips: bool = False
    max_trials: int | None = Field(None, ge=1, le=10**9)
    max_cost: float | None = Field(None, gt=0, le=1e9, description="In dollars.")

    @property
    def agent_ids(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.pack, *self.packs])))

    @property
    def options(self) -> RunOptions:
        return RunOptions(**self.model_dump(include=set(RunOptions.model_fields)))

    @model_validator(mode="after")
    def _names_a_pack(self) -> Self:
        if not (self.agent_ids or getattr(self, "submissions", None)):
            raise ValueError("give `pack`, an agent's id, or a list of them as `packs`")
        return self


class Submission(Input):
    """A pack, and its agent, as they are on the caller's disk."""

    model_config = ConfigDict(extra="forbid")

    pack: ReceivedPack
    agent: AgentEntry | None = Field(None, description="Its catalog entry. Without it, the console's agent.")
    mcp_digests: dict[str, str] = Field(
        {}, description="Of the caller's MCP entries, which must match the server's."
    )
    domain_context: str = Field("", max_length=MAX_TEXT_BYTES)

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_keys(cls, written: Any) -> Any:
        """A pack from a newer release may hold checks that this one would drop."""
        pack = written.get("pack") if isinstance(written, dict) else None
        parts: list[tuple[Any, type[BaseModel]]] = [(pack, Pack)]
        if isinstance(pack, dict) and isinstance(pack.get("scenarios"), list):
            parts += [(scenario, Scenario) for scenario in pack["scenarios"]]
        for part, kind in parts:
            if isinstance(part, dict) and (unknown := part.keys() - kind.model_fields.keys()):
                raise ValueError(f'the server\'s release does not know "{min(unknown)}". Upgrade it')
        return written


class RunRequest(RunFields):
    submissions: list[Submission] = Field([], max_length=MAX_PACKS, description="What `run --server` sends.")
    provenance: Provenance = Provenance()
    dry_run: bool = Field(False, description="Start nothing, and answer with an estimate.")
    use_judge: bool = True
    record_stats: bool = True
    default_model: ModelName | None = None
    default_judge: ModelName | None = None
    default_backend: Backend | None = None


class NewRunRequest(RunRequest):
    """Only a plain run can take from an earlier one. A comparison, an experiment and a schedule need fresh trials."""

    reuse: Reference | None = Field(
        None,
        description="A run's id, or `last`. Its answers and verdicts are taken where nothing has changed.",
    )
    only_failed: Reference | None = Field(
        None, description="A run's id, or `last`. Only the cases that did not pass in it are run."
    )
    cases: list[Annotated[str, Field(max_length=1000)]] | None = Field(
        None, min_length=1, max_length=MAX_TRIALS, description="Only these cases, each written as AGENT/CASE."
    )


def mcp_digest(server: McpServer) -> str:
    """A digest of an MCP entry, without its folder and description, which differ between checkouts or do not matter."""
    return digest_of(server.model_dump_json(exclude={"cwd", "description"}, exclude_defaults=True))
