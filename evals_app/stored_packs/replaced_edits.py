"""Finding the edits from the console that an upload replaces, so that none is dropped in silence."""

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder
from evals_app.packs.storage.file_merge import Unmergeable, merge_file
from evals_app.stored_packs.revisions import Contents, Tree, newest_revision
from evals_app.stored_packs.versions import file_problem
from harnesses_app.lib.text import Json


def replace_edits(stored: StoredPack, uploaded: Tree, contents: Contents) -> list[Json]:
    """Forget the edits that the uploaded files lack, and return a warning for each.

    Call this while the pack is locked, before the upload becomes a revision.
    """
    latest = newest_revision(stored)
    if latest is None or not stored.has_edits:
        return []
    folder = PackFolder.objects.get_or_create(pack=stored)[0]
    kept, warnings = {}, []
    for path, base in _bases(stored, folder, Tree.of(latest)).items():
        edited = latest.files.get(path)
        if edited == base:
            continue
        if _has_edit(uploaded.files.get(path), base, edited, contents):
            kept[path] = folder.edited.get(path, [base, edited])
            continue
        message = (
            "the upload replaced a change that was made in the console. "
            f"If it is still wanted, take it from revision {latest.number}."
        )
        warnings.append(file_problem(path, message, is_error=False))
    folder.edited = kept
    folder.save(update_fields=["edited"])
    stored.has_edits = bool(kept) or stored.conflicts.exists()
    return warnings


def _bases(stored: StoredPack, folder: PackFolder, latest: Tree) -> dict[str, str | None]:
    """The etag that each edited path had before the console changed it."""
    if stored.source == StoredPack.Source.FILES:
        return latest.changes_to(folder.files)
    return {path: etags[0] for path, etags in sorted(folder.edited.items())}


def _has_edit(uploaded: str | None, base: str | None, edited: str | None, contents: Contents) -> bool:
    """Whether merging the edit into the uploaded file would add nothing to it."""
    if uploaded == edited:
        return True
    base_content, edited_content, uploaded_content = map(contents.get_if_any, (base, edited, uploaded))
    try:
        return merge_file(base_content, edited_content, uploaded_content) == uploaded_content
    except Unmergeable:
        return False
