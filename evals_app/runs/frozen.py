"""Storing and reading what a run froze for each of its packs."""

from collections.abc import Mapping

from pydantic_core import from_json, to_json

from evals_app.models import PackRun
from evals_app.packs.pack import Pack
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.core.encryption import seal, unseal
from harnesses_app.lib.text import Json
from harnesses_app.runtime.mcp_servers import McpServer


def read_frozen_pack(pack_run: PackRun, run_options: Json) -> FrozenPack:
    """It has no MCP servers, so that a run can be read without the secret key. `read_servers` gives them."""
    return FrozenPack(
        Pack.model_validate(pack_run.version.content),
        Snapshot.model_validate(pack_run.snapshot),
        RunOptions.model_validate(run_options),
    )


def seal_servers(servers: Mapping[str, McpServer]) -> str:
    return seal(to_json(servers).decode()) if servers else ""


def read_servers(pack_run: PackRun) -> dict[str, McpServer]:
    if not pack_run.sealed_servers:
        return {}
    entries = from_json(unseal(pack_run.sealed_servers))
    return {name: McpServer.model_validate(entry) for name, entry in entries.items()}
