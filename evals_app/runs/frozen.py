"""Storing and reading what a run froze for each of its packs."""

from collections.abc import Mapping
from functools import lru_cache

from pydantic_core import from_json, to_json

from evals_app.models import PackRun, PackVersion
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


def shared_frozen_pack(pack_run: PackRun) -> FrozenPack:
    """As `read_frozen_pack`, for pages. The pack is parsed once for all its readers, so do not change it."""
    pack = _parsed_version(pack_run.version_id, pack_run.version.digest)
    return FrozenPack(
        pack, Snapshot.model_validate(pack_run.snapshot), RunOptions.model_validate(pack_run.run.options)
    )


@lru_cache(maxsize=4)
def _parsed_version(version_id: int, digest: str) -> Pack:
    """The digest is in the cache's key because SQLite may give a deleted row's id to another."""
    return Pack.model_validate(PackVersion.objects.get(pk=version_id).content)
