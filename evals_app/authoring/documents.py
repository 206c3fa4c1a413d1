"""The files that a scenario in the editor names: the pack's own, and new documents that are written with it."""

import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath

from evals_app.authoring.form_edits import with_part_added
from evals_app.authoring.scenario_files import FOLDER, ScenarioDraft, unused_name
from evals_app.authoring.scenario_form import ScenarioForm
from evals_app.models import StoredPack
from evals_app.packs.files import YAML_SUFFIXES
from evals_app.stored_packs.files import require_revision
from harnesses_app.lib.errors import UserError

_OFFERED = 500


def path_in_pack(written: object) -> str:
    """A scenario's paths start from its own folder."""
    return posixpath.normpath(f"{FOLDER}/{written.strip()}") if isinstance(written, str) else ""


def offered_documents(stored: StoredPack) -> list[tuple[str, str]]:
    """Each file's path in the pack, and as a scenario writes it."""
    paths = sorted(
        path for path in require_revision(stored).files if not path.endswith((*YAML_SUFFIXES, ".py"))
    )
    return [(path, posixpath.relpath(f"/{path}", f"/{FOLDER}")) for path in paths[:_OFFERED]]


def with_new_document(stored: StoredPack, draft: ScenarioDraft, wanted: str) -> ScenarioDraft:
    form = ScenarioForm(draft.text)
    if not wanted:
        raise UserError("Give the new document a name first.", field=form.fixtures.name)
    taken = [PurePosixPath(path).stem for path in (*require_revision(stored).files, *draft.attached)]
    path = f"fixtures/{unused_name(wanted.removesuffix('.txt'), taken, 'document')}.txt"
    text = with_part_added(form, form.fixtures.name, f"../{path}")
    return replace(draft, text=text, attached=draft.attached | {path: ""})


def without_unnamed_documents(draft: ScenarioDraft) -> ScenarioDraft:
    """A new document goes when the entry that named it is removed."""
    attached = {path: text for path, text in draft.attached.items() if _is_named(path, draft.text)}
    return replace(draft, attached=attached)


def _is_named(path: str, scenario_text: str) -> bool:
    """The end of a longer name does not count, so returns_policy.txt does not keep policy.txt."""
    return bool(re.search(rf"(?<!\w){re.escape(posixpath.basename(path))}", scenario_text))
