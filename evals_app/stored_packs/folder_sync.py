"""Storing what one of the server's pack folders holds. The folder itself is only ever read."""

from dataclasses import dataclass

from pydantic_core import to_json

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackConflict, PackFolder, PackRevision
from evals_app.packs.allowance import Allowance
from evals_app.packs.frozen_code.allowed_code import code_of
from evals_app.packs.loader import MANIFEST, PackSource
from evals_app.packs.pack import digest_of
from evals_app.packs.problems import Problem
from evals_app.packs.storage.folder_contents import FolderContents, folder_contents
from evals_app.stored_packs.current import forget_files, make_files_current
from evals_app.stored_packs.files import folder_files
from evals_app.stored_packs.folder_merge import FolderMerge, base_files
from evals_app.stored_packs.loading import load_tree, models_of
from evals_app.stored_packs.revisions import Contents, Tree, add_revision, changed_etags, newest_revision
from evals_app.stored_packs.versions import lock_pack, make_current, problems_json, stored_pack
from harnesses_app.lib.text import Json, counted

AUTHOR = "the server's folder"


@dataclass(frozen=True)
class _Reading:
    """One folder, as it was just read."""

    source: PackSource
    found: FolderContents
    allowance: Allowance
    problems: list[Json]
    # Those of the problems that no edit can fix.
    lasting: list[Json]

    @property
    def digest(self) -> str:
        return digest_of(to_json([self.found.files, self.allowance, self.lasting]).decode())

    @property
    def is_valid(self) -> bool:
        return not any(problem["is_error"] for problem in self.problems)


def sync_folder(org_id: str, source: PackSource, other_problems: list[Problem], context: str) -> None:
    """`other_problems` are those of the pack that do not lie in its own files."""
    pack = source.pack
    stored = stored_pack(org_id, pack)
    reading = _read(stored, source, other_problems)
    digest = digest_of(to_json([pack.digest, reading.problems, context, str(source.folder)]).decode())
    if (
        stored.folder_digest == digest
        and PackFolder.objects.filter(pack=stored, digest=reading.digest).exists()
    ):
        return
    lock_pack(stored)
    # An upload stays in force until the folder gives another pack than it did before.
    is_upload_standing = stored.source == StoredPack.Source.UPLOAD and stored.folder_digest == digest
    stored.folder, stored.folder_digest, stored.domain_context = str(source.folder), digest, context
    folder = PackFolder.objects.get_or_create(pack=stored)[0]
    contents = Contents(stored, reading.found.contents)
    contents.save(reading.found.contents)
    allowance = _allowance(reading, folder)
    theirs = Tree(source.folder.name, reading.found.files)
    folder.digest, folder.problems = reading.digest, reading.lasting
    folder.allowance = allowance.model_dump(exclude_defaults=True)
    folder.save()
    if stored.has_edits and (latest := newest_revision(stored)):
        merge = FolderMerge(stored, folder, Tree.of(latest), theirs, contents, allowance)
        _merge(merge, reading)
    elif not is_upload_standing:
        _take_folder(stored, theirs, contents, reading)
    _remember(folder, theirs, has_edits=stored.has_edits)


def folder_is_gone(stored: StoredPack) -> None:
    """What its files allowed ends with it. Edits from the console are kept until someone decides."""
    lock_pack(stored)
    if not stored.has_edits and stored.source == StoredPack.Source.FILES:
        forget_files(stored)
        return
    folder = PackFolder.objects.get_or_create(pack=stored)[0]
    if stored.source == StoredPack.Source.FILES:
        # Should the folder come back, its other conflicts are found again from these.
        folder.files = base_files(stored, folder)
        stored.conflicts.all().delete()
        stored.conflicts.create(
            path=MANIFEST, reason=PackConflict.Reason.FOLDER_GONE, base_etag=folder.files.get(MANIFEST, "")
        )
    folder.digest, folder.allowance, folder.problems = "", {}, []
    folder.save()
    stored.folder = stored.folder_digest = ""
    stored.save()
    if latest := newest_revision(stored):
        loaded = load_tree(stored, Tree.of(latest), Contents(stored), Allowance())
        make_files_current(stored, loaded.pack, stored.source, loaded.problems)


def _read(stored: StoredPack, source: PackSource, other_problems: list[Problem]) -> _Reading:
    errors, homes = source.problems.errors, (source.folder, source.folder.parent.parent)
    # A broken scenario hides which files it reads. They must not seem to have been deleted.
    earlier_files = folder_files(stored) if errors else None
    found = folder_contents(source, also=earlier_files or ())
    allowance = Allowance(
        code=code_of(source.pack, found.code_files, source.unsound_code),
        outside=found.outside,
        models=sorted({name for scenario in source.pack.scenarios for name in models_of(scenario)}),
    )
    # A file that could not be kept is missing from an edited copy, and so would be its error.
    kept = {source.folder / path for path in found.files} if errors else set()
    kept |= {parent for path in kept for parent in path.parents}
    lasting = [*other_problems, *(error for error in errors if error.file not in kept)]
    problems = problems_json(dict.fromkeys([*source.problems.all, *other_problems]), *homes)
    return _Reading(source, found, allowance, problems, problems_json(lasting, *homes))


def _allowance(reading: _Reading, folder: PackFolder) -> Allowance:
    """A broken file hides what it names. What it named before stays allowed, so that an editor can fix it."""
    now = reading.allowance
    if not reading.source.problems.errors:
        return now
    before = Allowance.model_validate(folder.allowance)
    code = now.code
    if all(reading.found.files.get(path) == etag for path, etag in before.code.files.items()):
        code = before.code | now.code
    return Allowance(
        code=code, outside=before.outside | now.outside, models=sorted({*before.models, *now.models})
    )


def _take_folder(stored: StoredPack, theirs: Tree, contents: Contents, reading: _Reading) -> None:
    note = "Replaced the upload with the server's files" if stored.source == StoredPack.Source.UPLOAD else ""
    add_revision(stored, theirs, contents, PackRevision.Source.FILES, AUTHOR, note)
    stored.has_edits = False
    make_current(stored, reading.source.pack, StoredPack.Source.FILES, reading.problems)


def _merge(merge: FolderMerge, reading: _Reading) -> None:
    stored = merge.stored
    tree, loaded = merge.merge(is_folder_valid=reading.is_valid)
    stored.source = StoredPack.Source.FILES
    if tree.files == merge.theirs.files and not merge.reasons:
        _take_folder(stored, merge.theirs, merge.contents, reading)
        return
    note = "Merged with the edits made in the console"
    if merge.reasons:
        note += f", apart from {counted(len(merge.reasons), 'conflict')}"
    add_revision(stored, tree, merge.contents, PackRevision.Source.MERGE, AUTHOR, note)
    make_files_current(stored, loaded.pack, StoredPack.Source.FILES, loaded.problems)


def _remember(folder: PackFolder, theirs: Tree, *, has_edits: bool) -> None:
    """The next merge starts from these files. Edits that came before a file's change can no longer come back."""
    for path, etag in changed_etags(folder.files, theirs.files).items():
        edits = folder.edited.pop(path, [])
        if etag in edits:
            folder.edited[path] = edits[edits.index(etag) :]
    folder.files = theirs.files
    if not has_edits:
        folder.edited = {}
    folder.save(update_fields=["files", "edited"])
