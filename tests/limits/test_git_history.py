"""The limit on how far back a push or pull looks for a file's earlier contents."""

import pygit2
import pytest

from evals_app.management.pack_transfer.git_history import committed_etags
from evals_app.packs.stored_copy import etag_of

pytestmark = pytest.mark.slow


def test_only_the_last_5000_commits_are_read(tmp_path):
    repository = pygit2.init_repository(tmp_path)
    author, parents = pygit2.Signature("test", "test@localhost"), []
    for content in [b"too old", b"oldest read", *[b"newest"] * 4999]:
        tree = repository.TreeBuilder()
        tree.insert("a.txt", repository.create_blob(content), pygit2.enums.FileMode.BLOB)
        parents = [repository.create_commit("HEAD", author, author, "Change", tree.write(), parents)]
    assert committed_etags(tmp_path, ["a.txt"]) == {"a.txt": [etag_of(b"newest"), etag_of(b"oldest read")]}
