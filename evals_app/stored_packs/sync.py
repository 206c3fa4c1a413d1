"""Mirroring the operator's packs in the database, so that the API and workers need no access to the files."""

from pathlib import Path

from django.db import transaction
from pydantic_core import to_json

from evals_app.models import StoredPack
from evals_app.packs.discovery import Library
from evals_app.packs.loader import MANIFEST, PackSource
from evals_app.packs.pack import Pack, digest_of
from evals_app.packs.problems import Problem
from evals_app.preflight.references import Resolver
from evals_app.stored_packs.versions import make_current, problems_json, stored_pack
from evals_app.trends.removals import mark_removed_pack
from harnesses_app.registry.lookup import Registry


@transaction.atomic
def sync_packs(org_id: str, library: Library) -> None:
    resolver = Resolver(library, Registry(org_id))
    # Of two packs for one agent the later has the error, so it is the one to keep.
    found = {source.pack.agent_id: source for source in library.packs}
    for source in found.values():
        agent = resolver.check_pack(source)
        problems = [*source.problems.all, *_agents_problems(library, source, is_usable=agent is not None)]
        _sync(org_id, source.pack, source.folder, problems, library.domain_context)
    misfits = _misfits(library)
    for folder, problem in misfits.items():
        if folder.name not in found:
            _sync(org_id, Pack(name=folder.name, agent_id=folder.name), folder, [problem], "")
    read = {source.folder for source in library.packs} | misfits.keys()
    synced = StoredPack.objects.filter(org=org_id, source=StoredPack.Source.FILES)
    for stored in synced.exclude(agent_id__in=[*found, *(folder.name for folder in misfits)]):
        # Another server may read other roots, so only a folder that is gone or now holds another pack counts.
        if Path(stored.folder) in read or not Path(stored.folder, MANIFEST).exists():
            _forget_files(stored)


def _sync(org_id: str, pack: Pack, folder: Path, problems: list[Problem], context: str) -> None:
    shown = problems_json(problems, folder, folder.parent.parent)
    digest = digest_of(to_json([pack.digest, shown, context, str(folder)]).decode())
    stored = stored_pack(org_id, pack)
    if stored.folder_digest != digest:
        stored.folder, stored.folder_digest, stored.domain_context = str(folder), digest, context
        make_current(stored, pack, StoredPack.Source.FILES, shown)


def _agents_problems(library: Library, source: PackSource, *, is_usable: bool) -> list[Problem]:
    agent = library.agents.get(source.pack.agent_id)
    if agent:
        return [problem for problem in library.problems.all if problem.file == agent.document.path]
    # An entry that could not be read has no id, so any of the catalog's errors may be the cause.
    return [] if is_usable else library.problems.errors


def _misfits(library: Library) -> dict[Path, Problem]:
    """Folders under a root that look like packs, but could not be read as one."""
    homes = {problem: (problem.file, problem.file.parent) for problem in library.problems.errors}
    return {folder: p for p, folders in homes.items() for folder in folders if folder.parent in library.roots}


def _forget_files(stored: StoredPack) -> None:
    mark_removed_pack(stored)
    stored.current, stored.problems = None, []
    stored.source = stored.folder = stored.folder_digest = ""
    stored.save() if stored.pack_runs.exists() else stored.delete()
