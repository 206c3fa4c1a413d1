"""Mirroring the operator's packs in the database, so that the API and workers need no access to the files."""

from pathlib import Path

from django.db import transaction
from pydantic_core import to_json

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder
from evals_app.packs.discovery import Library
from evals_app.packs.loader import MANIFEST, PackSource
from evals_app.packs.pack import Pack, digest_of
from evals_app.packs.problems import Problem
from evals_app.preflight.references import Resolver
from evals_app.stored_packs.folder_sync import folder_is_gone, sync_folder
from evals_app.stored_packs.versions import lock_pack, make_current, problems_json, stored_pack
from harnesses_app.registry.lookup import Registry


@transaction.atomic
def sync_packs(org_id: str, library: Library) -> None:
    resolver = Resolver(library, Registry(org_id))
    # Of two packs for one agent the later has the error, so it is the one to keep.
    found = {source.pack.agent_id: source for source in library.packs}
    for agent_id, source in found.items():
        agent = resolver.check_pack(source)
        problems = _agents_problems(library, source, is_usable=agent is not None)
        if agent_id in library.shared_agents:
            problems.append(library.shared_agents[agent_id])
        sync_folder(org_id, source, problems, library.domain_context)
    unreadable = _unreadable_folders(library)
    for folder, problem in unreadable.items():
        if folder.name not in found:
            _sync_unreadable(org_id, folder, problem)
    read = {source.folder for source in library.packs} | unreadable.keys()
    synced = StoredPack.objects.filter(org=org_id).exclude(folder="")
    for stored in synced.exclude(agent_id__in=[*found, *(folder.name for folder in unreadable)]):
        # Another server may read other roots, so only a folder that is gone or now holds another pack counts.
        if Path(stored.folder) in read or not Path(stored.folder, MANIFEST).exists():
            folder_is_gone(stored)


def _sync_unreadable(org_id: str, folder: Path, problem: Problem) -> None:
    """The pack is broken until the operator fixes the folder. Any files that the console has stay as they are."""
    pack = Pack(name=folder.name, agent_id=folder.name)
    shown = problems_json([problem], folder, folder.parent.parent)
    digest = digest_of(to_json([pack.digest, shown, "", str(folder)]).decode())
    stored = stored_pack(org_id, pack)
    if stored.folder_digest != digest:
        lock_pack(stored)
        stored.folder, stored.folder_digest, stored.domain_context = str(folder), digest, ""
        PackFolder.objects.update_or_create(pack=stored, defaults={"problems": shown, "digest": ""})
        make_current(stored, pack, StoredPack.Source.FILES, shown)


def _agents_problems(library: Library, source: PackSource, *, is_usable: bool) -> list[Problem]:
    agent = library.agents.get(source.pack.agent_id)
    if agent:
        return [problem for problem in library.problems.all if problem.file == agent.document.path]
    # An entry that could not be read has no id, so any of the catalog's errors may be the cause.
    return [] if is_usable else library.problems.errors


def _unreadable_folders(library: Library) -> dict[Path, Problem]:
    """Folders under a root that look like packs, but could not be read as one."""
    folders = {}
    for problem in library.problems.errors:
        # The error is about the folder itself, or about a file directly in it.
        for folder in (problem.file, problem.file.parent):
            if folder.parent in library.roots:
                folders[folder] = problem
    return folders
