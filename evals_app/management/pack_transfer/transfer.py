"""Pulling and pushing. Every pack is merged in memory first, so that one conflict leaves all of them as they were."""

import base64
import os
from contextlib import ExitStack
from pathlib import Path

from evals_app.management.pack_transfer import report
from evals_app.management.pack_transfer.base_file import BASE_FILE, BaseFile
from evals_app.management.pack_transfer.consoles import Console
from evals_app.management.pack_transfer.folder_writes import changed_files, check_path
from evals_app.management.pack_transfer.history import History
from evals_app.management.pack_transfer.merge import Choices, Merge
from evals_app.management.pack_transfer.sides import Sides
from evals_app.management.pack_transfer.targets import Target, agent_in_manifest
from evals_app.packs.problems import InvalidFiles, shown
from evals_app.packs.storage.file_paths import is_clutter
from evals_app.stored_packs.pushes import Push, PushedPack
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted
from harnesses_app.lib.validation import parse
from harnesses_app.management.terminal import note

CONFLICTS = 1


def pull_packs(console: Console, targets: list[Target], choices: Choices, *, dry_run: bool) -> int:
    merges = []
    for target in targets:
        history = History(console.revisions(target.agent_id))
        if not history.latest:
            message = (
                f"The console has not kept the files of {quoted(target.agent_id)}. Push or upload it again."
            )
            if len(targets) == 1:
                raise UserError(message)
            note(f"warning: {message}")
            continue
        merges.append(Merge(Sides(console, target, history), choices))
        for path in merges[-1].changes:
            check_path(path)
    if report.conflicts(merges):
        return CONFLICTS
    if not dry_run:
        _write_folders(merges)
    for merge in merges:
        report.pulled(merge, dry_run=dry_run)
        if merge.changes and not dry_run:
            _warn_about_folder_name(merge.sides)
    if not dry_run:
        _warn_about_open_conflicts(console, merges)
    return 0


def push_packs(
    console: Console, targets: list[Target], choices: Choices, message: str, *, dry_run: bool
) -> int:
    known = {pack.id for pack in console.packs()}
    merges = []
    for target in targets:
        history = History(console.revisions(target.agent_id) if target.agent_id in known else [])
        merges.append(Merge(Sides(console, target, history), choices))
        if unsent := merges[-1].sides.unsent_errors:
            raise InvalidFiles(unsent)
    if report.conflicts(merges):
        return CONFLICTS
    packs = [_as_pushed(merge) for merge in merges if merge.changes]
    push = {"packs": packs, "note": message, "dry_run": dry_run}
    saved = console.push(parse(Push, push)).packs if packs else []
    for merge in merges:
        sides = merge.sides
        result = next((pack for pack in saved if pack.id == sides.agent_id), None)
        number, files = sides.history.latest, sides.history.files
        if result:
            number, files = result.revision, result.files
        report.pushed(merge, number, dry_run=dry_run)
        if result:
            report.left_out(_left_out(sides))
        if not dry_run and (merge.outcomes or not sides.differing):
            _record_push(sides, sides.base_file_for(number, files, is_pull=False))
    if not dry_run:
        _warn_about_open_conflicts(console, merges)
    return 0


def _write_folders(merges: list[Merge]) -> None:
    """If one folder cannot be changed, the others are put back as they were."""
    with ExitStack() as written:
        for merge in merges:
            sides = merge.sides
            base = sides.base_file_for(sides.history.latest, sides.history.files, is_pull=True)
            if changes := merge.changes | _base_file_change(sides, base):
                written.enter_context(changed_files(sides.folder, changes, sides.in_folder))


def _as_pushed(merge: Merge) -> PushedPack:
    sides, files = merge.sides, []
    for path, content in merge.changes.items():
        encoded = None if content is None else base64.b64encode(content).decode()
        files.append({"path": path, "content": encoded, "encoding": "base64", "is_deleted": content is None})
    # Unless the manifest names the agent, the folder's name does.
    name = sides.folder.resolve().name if agent_in_manifest(sides.folder) else sides.agent_id
    fields = {"id": sides.agent_id, "based_on": sides.history.latest, "name": name, "files": files}
    try:
        return parse(PushedPack, fields)
    except UserError as error:
        raise UserError(f"The pack in {shown(sides.folder)} cannot be pushed. {error}") from None


def _base_file_change(sides: Sides, base: BaseFile) -> dict[str, bytes | None]:
    return {} if base == sides.base_file else {BASE_FILE: base.as_bytes()}


def _record_push(sides: Sides, base: BaseFile) -> None:
    """The push has happened by now, so a folder that cannot be written to is no failure."""
    try:
        if changes := _base_file_change(sides, base):
            with changed_files(sides.folder, changes, {}):
                pass
    except (OSError, UserError):
        note(
            f"warning: {shown(sides.folder / BASE_FILE)} cannot be written. The next push will do without it."
        )


def _left_out(sides: Sides) -> list[str]:
    paths = []
    for parent, folders, names in os.walk(sides.folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        paths += [
            Path(parent, name).relative_to(sides.folder).as_posix() for name in names if not is_clutter(name)
        ]
    return sorted(set(paths) - sides.in_folder.keys())


def _warn_about_open_conflicts(console: Console, merges: list[Merge]) -> None:
    """Those between the console and the server's own folder, which may be another than this one."""
    stopped = {pack.id for pack in console.packs() if not pack.can_run}
    for merge in merges:
        agent_id = merge.sides.agent_id
        if agent_id in stopped:
            report.open_conflicts(agent_id, console.folder(agent_id).conflicts)


def _warn_about_folder_name(sides: Sides) -> None:
    name = sides.folder.resolve().name
    if name != sides.agent_id and not agent_in_manifest(sides.folder):
        note(
            f"warning: the manifest names no agent, so `tackroom run` will take this for the pack of {quoted(name)}. "
            f"Name the folder {quoted(sides.agent_id)}, or set agent_provider_id."
        )
