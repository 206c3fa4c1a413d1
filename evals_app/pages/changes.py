"""What changed between two runs of a pack, with the diffs."""

from os.path import commonprefix
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from pydantic import BaseModel

from evals_app.models import PackRun, StoredPack
from evals_app.runs.changes.between import changes_between
from evals_app.runs.changes.change import Change, RunChanges
from evals_app.runs.changes.diffs import Diff
from evals_app.stored_packs.versions import find_pack
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.text import Json, clip
from harnesses_app.pages.base import Page
from harnesses_app.pages.diffs import side_by_side

MOST_DIFFS = 50
MOST_CHARACTERS = 5000
# How much of what two long texts share is kept before their first difference.
_CONTEXT = 200


def changes_address(pack: StoredPack, found: RunChanges) -> str:
    query = {"pack": pack.agent_id, "before": found.before.run_id, "after": found.after.run_id}
    return f"/changes?{urlencode(query)}"


def shown_changes(found: RunChanges, actor: Actor) -> Json:
    """What the part changes/list.html takes as `changed`."""
    return {
        "summary": found.summary,
        "unknowns": found.unknowns,
        "changes": [_shown(change, actor) for change in found.changes],
    }


def _shown(change: Change, actor: Actor) -> Json:
    is_hidden = change.has_private_diffs and not actor.is_operator
    diffs = [] if is_hidden else change.diffs
    return {
        "text": change.text,
        "diffs": [diff.as_json() | {"sides": side_by_side(*_excerpts(diff))} for diff in diffs[:MOST_DIFFS]],
        "more": len(diffs[MOST_DIFFS:]),
        "is_hidden": is_hidden and bool(change.diffs),
        "edits": [(edit.action, edit.author, edit.created_at) for edit in change.edits[-MOST_DIFFS:]],
    }


def _excerpts(diff: Diff) -> list[str]:
    """Long texts start just before their first difference, so that cutting them cannot hide it."""
    texts = [diff.before or "", diff.after or ""]
    start = len(commonprefix(texts)) - _CONTEXT  # noqa: RUF071 (these are texts, not paths)
    if start > 0 and max(map(len, texts)) > MOST_CHARACTERS:
        texts = ["…" + text[start:] for text in texts]
    return [clip(text, MOST_CHARACTERS) for text in texts]


class TwoRuns(BaseModel):
    pack: str
    before: str
    after: str


class Changes(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(TwoRuns)
        pack = find_pack(self.org_id, wanted.pack)
        before, after = (_pack_run(pack, run_id) for run_id in (wanted.before, wanted.after))
        changed = shown_changes(changes_between(before, after), self.actor)
        return self.show("changes/one.html", pack=pack, before=before, after=after, changed=changed)


def _pack_run(pack: StoredPack, run_id: str) -> PackRun:
    if pack_run := pack.pack_runs.filter(run=run_id).first():
        return pack_run
    raise NotFound(f"One of these runs has been deleted, or is not a run of the pack {pack}.")
