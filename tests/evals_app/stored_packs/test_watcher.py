"""Following the operator's files while they change."""

from pathlib import Path

from django.conf import settings

from evals_app.packs.discovery import Sources
from evals_app.stored_packs.watcher import FileWatcher


def test_a_file_that_is_deleted_while_it_is_looked_at_stops_no_sync(desk, files, monkeypatch):
    files.scenario()
    files.write("harnesses/clerk/.ask.swp", "An editor's temporary file.")
    stat = Path.stat

    def stat_then_delete(path, **options):
        found = stat(path, **options)
        if path.name == ".ask.swp":
            path.unlink()
        return found

    monkeypatch.setattr(Path, "stat", stat_then_delete)
    FileWatcher(settings.DEFAULT_ORGANISATION_ID, Sources()).sync_files()
    assert desk.pack.scenarios
