"""Giving files to a pack that was uploaded before the console kept them."""

from django.db import transaction

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.packs.allowance import Allowance, Outside
from evals_app.packs.pack import Pack
from evals_app.packs.storage.file_paths import clashes, path_fault
from evals_app.packs.storage.rebuilt_files import rebuilt_files
from evals_app.packs.stored_copy import leaves_folder
from evals_app.stored_packs.loading import load_tree
from evals_app.stored_packs.revisions import Contents, Tree, add_revision, newest_revision
from evals_app.stored_packs.versions import lock_pack
from harnesses_app.lib.yaml_dumping import to_yaml

_NOTE = "Written from the uploaded pack. Its comments, tables and rubric files were not kept at the time"
# The digests of the versions that no files could be written for, so that each page does not try again.
_inexact: set[str] = set()


def rebuild_upload(stored: StoredPack) -> PackRevision | None:
    """Store the pack's first revision, if files can be written that give exactly the pack that runs now."""
    version = stored.current
    if version is None or version.digest in _inexact:
        return None
    pack, contents = Pack.model_validate(version.content), Contents(stored)
    tree = _tree(pack, contents)
    is_writable = not any(map(path_fault, tree.files)) and not any(clashes(tree.files, tree.files))
    if (
        not is_writable
        or load_tree(stored, tree, contents, Allowance()).pack.model_dump() != pack.model_dump()
    ):
        _inexact.add(version.digest)
        return None
    with transaction.atomic():
        lock_pack(stored)
        if stored.current_id != version.pk or stored.revisions.exists():
            return newest_revision(stored)
        return add_revision(stored, tree, contents, PackRevision.Source.UPLOAD, "an earlier upload", _NOTE)


def _tree(pack: Pack, contents: Contents) -> Tree:
    rebuilt = rebuilt_files(pack)
    written = rebuilt.attachments | {path: to_yaml(data).encode() for path, data in rebuilt.documents.items()}
    etags = {path: contents.add(content) for path, content in sorted(written.items())}
    outside = {path: etag for path, etag in etags.items() if leaves_folder(path)}
    return Tree(
        pack.name, {path: etags[path] for path in etags if path not in outside}, Outside(files=outside)
    )
