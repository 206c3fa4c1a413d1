"""What a folder's files have held in the commits that lead to the one that is checked out."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import pygit2

from evals_app.packs.stored_copy import etag_of

MAX_COMMITS = 5000


def committed_etags(folder: Path, paths: list[str]) -> dict[str, list[str]]:
    """The ETags of each file's contents, newest first. Outside a repository, there are none."""
    blobs: dict[str, dict[pygit2.Oid, str]] = {path: {} for path in paths}
    # A repository may have no commit yet, belong to another user, or lack objects that it has not fetched.
    with suppress(pygit2.GitError, KeyError, OSError, ValueError):
        for tree in _trees(folder.resolve()) if paths else ():
            for path in paths:
                blob = tree[path] if path in tree else None  # noqa: SIM401 (a tree has no `get`)
                if isinstance(blob, pygit2.Blob) and blob.id not in blobs[path]:
                    blobs[path][blob.id] = etag_of(blob.data)
    return {path: list(found.values()) for path, found in blobs.items()}


def _trees(folder: Path) -> list[pygit2.Tree]:
    """Each distinct state of the folder, newest first."""
    found = pygit2.discover_repository(str(folder))
    if found is None:
        return []
    repository = pygit2.Repository(found)
    if not repository.workdir:
        return []
    place = folder.relative_to(Path(repository.workdir).resolve()).as_posix()
    trees: dict[pygit2.Oid, pygit2.Tree] = {}
    commits = repository.walk(repository.head.target, pygit2.enums.SortMode.TOPOLOGICAL)
    for commit in islice(commits, MAX_COMMITS):
        with suppress(KeyError):
            tree = commit.tree if place == "." else commit.tree[place]
            if isinstance(tree, pygit2.Tree):
                trees.setdefault(tree.id, tree)
    return list(trees.values())
