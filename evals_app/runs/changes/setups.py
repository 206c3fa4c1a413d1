"""All that can move a run's results, in a form that is quick to compare."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from evals_app.models import PackRun, Run
from evals_app.packs.pack import digest_of
from evals_app.runs.frozen import read_servers
from evals_app.runs.sized_cache import SizedCache
from evals_app.trials.digests import json_digest
from evals_app.trials.reuse_rules import SELF_CONTAINED
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.mcp_servers import MCP_PREFIX

MOST_CACHED = 2000


@dataclass(frozen=True)
class Outline:
    """A snapshot with digests in place of its long texts."""

    # It has no layers, context or digests of checks.
    snapshot: Snapshot
    agent_name: str
    harness_digest: str
    agent_digest: str
    # Of all that decides which instructions and tools Tackroom adds to the prompt.
    capabilities_digest: str
    context_digest: str
    # By each MCP server's name.
    server_digests: dict[str, str]
    uses_servers: bool
    # The built-in capabilities that read something outside the trial.
    outside_capabilities: frozenset[str]
    is_imported: bool


@dataclass(frozen=True)
class Setup:
    pack_run: PackRun
    outline: Outline
    options: RunOptions
    org_id: str
    # It ran on another machine, with that machine's providers.
    is_history: bool

    def read_snapshot(self) -> Snapshot:
        return Snapshot.model_validate(self.pack_run.snapshot)


# A snapshot never changes and may be large, so each process reads it once.
_outlines = SizedCache[Outline](MOST_CACHED)


def read_setups(pack_runs: Iterable[PackRun]) -> dict[int, Setup]:
    """By each pack run's id, in at most two queries."""
    rows = {row.pk: row for row in pack_runs}
    outlines = _read_outlines(list(rows.values()))
    runs = Run.objects.only("org", "options", "worked_by").in_bulk({row.run_id for row in rows.values()})
    setups = {}
    for pk, row in rows.items():
        run = runs[row.run_id]
        setups[pk] = Setup(
            row, outlines[pk], RunOptions.model_validate(run.options), run.org_id, run.is_history
        )
    return setups


def _read_outlines(rows: Sequence[PackRun]) -> dict[int, Outline]:
    # An imported report has the same run id each time, whichever model it is said to be of.
    keys = {row.pk: (row.run_id, row.pk, row.model, row.harness) for row in rows}
    found = {pk: outline for pk, key in keys.items() if (outline := _outlines.get(key))}
    missing = PackRun.objects.filter(pk__in=keys.keys() - found.keys()).only("snapshot", "sealed_servers")
    for row in missing.iterator(chunk_size=10):
        found[row.pk] = _outline(row)
        _outlines.put(keys[row.pk], found[row.pk], size=1)
    return found


def _outline(pack_run: PackRun) -> Outline:
    snapshot = Snapshot.model_validate(pack_run.snapshot)
    *harnesses, agent = snapshot.layers
    uses = [use for layer in snapshot.layers for use in layer.capabilities]
    built_in = {use.ref for use in uses if use.prompt is None and not use.ref.startswith(MCP_PREFIX)}
    servers = {}
    # A run can still be read when the secret key is lost.
    with suppress(UserError):
        servers = {name: json_digest(server) for name, server in read_servers(pack_run).items()}
    return Outline(
        snapshot=snapshot.model_copy(update={"layers": [], "domain_context": "", "check_digests": None}),
        agent_name=agent.name,
        harness_digest=_layers_digest(harnesses),
        agent_digest=_layers_digest([agent]),
        capabilities_digest=json_digest([uses, [layer.network_access for layer in snapshot.layers]]),
        context_digest=digest_of(snapshot.domain_context),
        server_digests=servers,
        uses_servers=bool(pack_run.sealed_servers) or any(use.ref.startswith(MCP_PREFIX) for use in uses),
        outside_capabilities=frozenset(built_in - set(SELF_CONTAINED)),
        is_imported=snapshot.is_imported,
    )


def _layers_digest(layers: Sequence[Layer]) -> str:
    """A layer's model is only a default. The model that answered is compared by itself."""
    return json_digest([layer.model_dump(exclude={"revision", "model"}) for layer in layers])
