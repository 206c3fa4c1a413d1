"""Storing a pack that was sent as a zip."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from unicodedata import normalize

from django.db import transaction

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackConflict, PackRevision
from evals_app.packs.discovery import Library
from evals_app.packs.limits import MAX_TEXT_BYTES, MIB
from evals_app.packs.loader import load_pack
from evals_app.packs.storage.archives import unpack_pack
from evals_app.packs.storage.file_paths import CATALOG_FOLDERS, folder_name_for
from evals_app.packs.storage.folder_contents import folder_contents
from evals_app.preflight.references import Resolver
from evals_app.stored_packs.current import close_settled_conflicts, make_files_current
from evals_app.stored_packs.edit_checks import invalid_files
from evals_app.stored_packs.replaced_edits import replace_edits
from evals_app.stored_packs.revisions import Contents, Tree, add_revision
from evals_app.stored_packs.versions import find_pack, lock_pack, problems_json, stored_pack
from harnesses_app.core.actor import Actor
from harnesses_app.registry.lookup import Registry


def upload_pack(actor: Actor, content: bytes, file_name: str = "") -> StoredPack:
    """It becomes a revision, and the current version. A pack with errors is refused, and changes nothing.

    `file_name` stands for the folder's name when the manifest lies at the top of the archive.
    """
    # A browser saves the second download of a file as "name (1).zip".
    stem = re.sub(r"(?i)( ?\(\d+\))?\.zip$", "", normalize("NFC", file_name))
    with TemporaryDirectory(prefix="tackroom-upload-") as scratch:
        top = Path(scratch).resolve() / folder_name_for(stem)
        source = load_pack(unpack_pack(content, top), confined_to=top)
        Resolver(Library(), Registry(actor.org_id)).check_pack(source)
        for catalog in (path for name in CATALOG_FOLDERS for path in top.rglob(name)):
            source.problems.warning(
                catalog, None, "catalogs in an upload are not read. The console's own are used."
            )
        found = folder_contents(source, is_upload=True)
        for name in found.too_large:
            message = (
                f"the file is over the limit of {MAX_TEXT_BYTES // MIB} MiB, so the console does not keep it."
            )
            source.problems.warning(source.folder / name, None, message)
        problems = problems_json(source.problems.all, source.folder, top)
    if source.problems.errors:
        raise invalid_files(problems)
    tree = Tree(source.folder.name, found.files, found.outside)
    with transaction.atomic():
        stored = stored_pack(actor.org_id, source.pack)
        lock_pack(stored)
        contents = Contents(stored, found.contents)
        problems = replace_edits(stored, tree, contents) + problems
        add_revision(stored, tree, contents, PackRevision.Source.UPLOAD, actor.name, "Uploaded a zip")
        stored.conflicts.filter(reason=PackConflict.Reason.FOLDER_GONE).delete()
        close_settled_conflicts(stored, tree)
        make_files_current(stored, source.pack, StoredPack.Source.UPLOAD, problems)
    return find_pack(actor.org_id, source.pack.agent_id)
