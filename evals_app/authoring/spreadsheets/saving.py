"""Saving an uploaded table to a pack."""

from django.db import transaction

from evals_app.authoring.new_cases import CaseDraft, add_scenario, free_name
from evals_app.authoring.spreadsheets.new_tables import NewTable
from evals_app.authoring.spreadsheets.replacements import Replacement
from evals_app.models import StoredPack
from evals_app.packs.limits import MAX_NOTE
from evals_app.packs.problems import InvalidFiles
from evals_app.packs.recordings.new_scenarios import TABLES
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.stored_packs.edits import lock_for_edit, save_edit
from evals_app.stored_packs.files import require_revision
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Stale
from harnesses_app.lib.text import clip

_CHANGED = (
    "Someone has changed this table since you uploaded yours, so nothing was saved. "
    "The changes below now compare with theirs. Read them, and save again."
)


def save_table(actor: Actor, stored: StoredPack, new_table: NewTable) -> CaseDraft:
    """One revision adds both the table and a scenario that takes its cases from it."""
    cases = new_table.cases
    if cases.faults:
        raise cases.faults[0]
    table_paths = []

    def write(pack: WrittenPack) -> CaseDraft:
        name = free_name(pack, new_table.choices.name, "cases")
        path = f"{TABLES}/{name}.jsonl"
        table_paths.append(path)
        return CaseDraft(name, new_table.scenario(f"../{path}").text, {path: new_table.content}, cases.notes)

    try:
        return add_scenario(actor, stored.agent_id, write, f"from {new_table.table.file_name}")
    except InvalidFiles as error:
        raise cases.refusal(error, table_paths[-1], range(1, len(cases.rows) + 1)) from None


@transaction.atomic
def replace_table(actor: Actor, stored: StoredPack, replacement: Replacement, seen_etag: str) -> None:
    """`seen_etag` is that of the table which the person was shown the changes to."""
    cases, path = replacement.cases, replacement.stored.path
    lock_for_edit(actor, stored)
    if require_revision(stored).files.get(path) != seen_etag:
        raise Stale(_CHANGED)
    if cases.faults:
        raise cases.faults[0]
    note = f"Replaced {path} with {replacement.upload.file_name}: {replacement.changes}"
    try:
        save_edit(actor, stored, {path: replacement.content}, based_on=None, note=clip(note, MAX_NOTE))
    except InvalidFiles as error:
        stored_rows = replacement.stored.read(replacement.content).rows
        raise cases.refusal(error, path, (row.line for row in stored_rows)) from None
