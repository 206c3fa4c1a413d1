"""Bringing a change in the server's folder into a pack that has edits from the console."""

from dataclasses import dataclass, field, replace

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackConflict, PackFolder
from evals_app.packs.allowance import Allowance
from evals_app.packs.storage.file_merge import Unmergeable, merge_file
from evals_app.packs.storage.file_paths import clashes
from evals_app.stored_packs.loading import Loaded, load_tree
from evals_app.stored_packs.revisions import Contents, Tree, with_etags

Reason = PackConflict.Reason


@dataclass
class FolderMerge:
    """`mine` is the console's latest revision, and `theirs` is the folder now. `folder` is the folder before."""

    stored: StoredPack
    folder: PackFolder
    mine: Tree
    theirs: Tree
    contents: Contents
    allowance: Allowance
    reasons: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._open = {conflict.path: conflict for conflict in self.stored.conflicts.all()}
        self._base = base_files(self.stored, self.folder)

    def merge(self, *, is_folder_valid: bool) -> tuple[Tree, Loaded]:
        """The merged files, which have the console's side of each conflict. The conflicts are stored."""
        paths = self.mine.changes_to(self.theirs.files)
        tree = replace(self.mine, folder_name=self.theirs.folder_name)
        tree = self._without_clashes(tree.with_files({path: self._merge(path) for path in paths}))
        loaded = load_tree(self.stored, tree, self.contents, self.allowance)
        if loaded.errors and is_folder_valid and not self.reasons and tree.files != self.theirs.files:
            blamed = self._blamed(tree, loaded)
            self.reasons = dict.fromkeys(blamed, Reason.INVALID)
            tree = tree.with_files({path: self.mine.files.get(path) for path in blamed})
            loaded = load_tree(self.stored, tree, self.contents, self.allowance)
        self._store_conflicts()
        return tree, loaded

    def _merge(self, path: str) -> str | None:
        base, mine, theirs = (files.get(path) for files in (self._base, self.mine.files, self.theirs.files))
        if mine == base:
            return theirs
        if self.allowance.code.covers(path):
            if mine is None:
                return theirs
            self.reasons[path] = Reason.CODE
            return mine
        if theirs == base:
            return mine
        # The operator has committed one of the console's own edits, which later ones may have built on.
        if theirs in self.folder.edited.get(path, ()):
            return mine
        try:
            merged = merge_file(*map(self.contents.get_if_any, (base, mine, theirs)))
        except Unmergeable:
            self.reasons[path] = _reason(base, mine, theirs)
            return mine
        return None if merged is None else self.contents.add(merged)

    def _without_clashes(self, tree: Tree) -> Tree:
        """One side may have added a file where the other added a folder. The folder's then waits in a conflict."""
        added = [path for path in tree.files if path not in self.mine.files]
        waiting = [path for path, other in clashes(added, tree.files) if other not in self.theirs.files]
        self.reasons.update(dict.fromkeys(waiting, Reason.BOTH_ADDED))
        return tree.with_files(dict.fromkeys(waiting))

    def _blamed(self, tree: Tree, loaded: Loaded) -> list[str]:
        """The console's files that have the errors. If none has, any of its edits may be the cause."""
        edited = list(self.theirs.changes_to(tree.files))
        with_errors = {error["file"] for error in loaded.errors}
        return [path for path in edited if path in with_errors] or edited

    def _store_conflicts(self) -> None:
        for path in self._open.keys() - self.reasons.keys():
            self._open[path].delete()
        for path, reason in self.reasons.items():
            conflict = self._open.get(path) or PackConflict(pack=self.stored, path=path)
            conflict.reason, conflict.base_etag = reason, self._base.get(path, "")
            conflict.their_etag = self.theirs.files.get(path, "")
            conflict.save()


def base_files(stored: StoredPack, folder: PackFolder) -> dict[str, str]:
    """The etags that a merge starts from: the folder's, or for a file in conflict the last that both sides had."""
    return with_etags(folder.files, dict(stored.conflicts.values_list("path", "base_etag")))


def _reason(base: str | None, mine: str | None, theirs: str | None) -> str:
    if base is None:
        return Reason.BOTH_ADDED
    if mine is None:
        return Reason.DELETED_HERE
    return Reason.DELETED_THERE if theirs is None else Reason.OVERLAP
