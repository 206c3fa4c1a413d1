import pytest
import yaml
from django.conf import settings

from evals_app.packs.problems import InvalidFiles
from evals_app.stored_packs import edits
from evals_app.stored_packs.files import latest_revision, read_files
from evals_app.stored_packs.versions import find_pack, runnable_content
from harnesses_app.core.actor import Actor


class Desk:
    """An editor in the console, working on the pack of the agent `clerk`."""

    def __init__(self):
        self.actor = Actor(settings.DEFAULT_ORGANISATION_ID, "editor", "editor")

    @property
    def stored(self):
        return find_pack(self.actor.org_id, "clerk")

    @property
    def files(self):
        return dict(read_files(self.stored))

    @property
    def revision(self):
        return latest_revision(self.stored)

    @property
    def pack(self):
        return runnable_content(self.stored)

    @property
    def conflicts(self):
        return {conflict.path: conflict.reason for conflict in edits.open_conflicts(self.stored)}

    def check(self, changes):
        return edits.check_edit(self.actor, self.stored, as_bytes(changes))

    def save(self, changes, based_on=None, note=""):
        return edits.save_edit(self.actor, self.stored, as_bytes(changes), based_on=based_on, note=note)

    def refusal(self, changes):
        """The message of a save that must be refused, and must change nothing."""
        before = (self.revision, self.stored.current_id, self.stored.blobs.count())
        assert self.check(changes).has_errors
        with pytest.raises(InvalidFiles) as refused:
            self.save(changes)
        assert (self.revision, self.stored.current_id, self.stored.blobs.count()) == before
        return str(refused.value)

    def resolve(self, path, content):
        return edits.resolve_conflict(self.actor, self.stored, path, as_bytes({path: content})[path])

    def restore(self, number, based_on=None):
        return edits.restore_revision(self.actor, self.stored, number, based_on)


def as_bytes(changes):
    def encoded(content):
        if isinstance(content, dict):
            content = yaml.safe_dump(content, sort_keys=False)
        return content.encode() if isinstance(content, str) else content

    return {path: encoded(content) for path, content in changes.items()}


@pytest.fixture
def desk(api):
    return Desk()
