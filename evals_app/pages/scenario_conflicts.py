"""What the editor of a scenario shows when someone else has saved or deleted it since it was opened."""

from dataclasses import replace
from urllib.parse import urlencode

from django.http import HttpResponse

from evals_app.authoring.scenario_files import (
    ScenarioDraft,
    files_in_the_way,
    merged_with_latest,
    revision_in_the_way,
)
from evals_app.models import StoredPack
from evals_app.pages.scenario_view import editor_page
from evals_app.stored_packs.files import require_revision
from harnesses_app.lib.text import Json, clip
from harnesses_app.pages.base import Page
from harnesses_app.pages.conflicts import CHARACTERS_SHOWN, CLASHES_SHOWN


def conflict_page(page: Page, stored: StoredPack, draft: ScenarioDraft, *, is_yaml: bool) -> HttpResponse:
    """The editor again, now on the latest revision, so that the next save goes through."""
    latest, merged = require_revision(stored), merged_with_latest(stored, draft)
    was_deleted = bool(draft.path) and merged is None
    clashes = [
        _clash(path, draft.attached[path], theirs) for path, theirs in files_in_the_way(stored, draft).items()
    ]
    if merged:
        clashes += [_clash(f"Line {each.line}", each.mine, each.theirs) for each in merged.overlaps]
    other = revision_in_the_way(stored, draft)
    conflict = {
        "revision": {"author": other.created_by, "number": other.number},
        "clash_count": len(clashes),
        "clashes": clashes[:CLASHES_SHOWN],
        "link": "/pack-versions?" + urlencode({"pack": stored.agent_id, "number": other.number}),
    }
    return editor_page(
        page,
        stored,
        replace(draft, based_on=latest.number, text=merged.text if merged else draft.text),
        is_yaml=is_yaml,
        is_unsaved=True,
        was_deleted=was_deleted,
        conflict=conflict if clashes or not was_deleted else None,
    )


def _clash(place: str, mine: str, theirs: str) -> Json:
    return {"place": place, "mine": clip(mine, CHARACTERS_SHOWN), "theirs": clip(theirs, CHARACTERS_SHOWN)}
