"""Drawing the editor of a scenario, for its own page and for those that open it on unsaved YAML."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse

from evals_app.authoring.check_types import offered_checks
from evals_app.authoring.documents import offered_documents, path_in_pack
from evals_app.authoring.scenario_files import ScenarioDraft
from evals_app.authoring.scenario_form import ScenarioForm
from evals_app.models import StoredPack
from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import digest_of
from evals_app.packs.scenarios.presets import PRESETS
from evals_app.packs.yaml_text.editing import UneditableYaml, read_mapping
from evals_app.packs.yaml_text.reader import list_or_empty
from evals_app.stored_packs.files import read_files, require_revision
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.text import Json, counted
from harnesses_app.pages.base import Page


def editor_address(stored: StoredPack, path: str = "") -> str:
    return "/scenario?" + urlencode({"pack": stored.agent_id} | ({"file": path} if path else {}))


def show_editor(
    page: Page, stored: StoredPack, text: str, *, notice: str = "", attached: Mapping[str, str] | None = None
) -> HttpResponse:
    """Open the editor on a new scenario. `attached` are text files to save with it, by their paths in the pack."""
    draft = ScenarioDraft(text, require_revision(stored).number, attached=dict(attached or {}))
    return editor_page(page, stored, draft, notice=notice)


def editor_page(
    page: Page, stored: StoredPack, draft: ScenarioDraft, *, is_yaml: bool = False, **more: Any
) -> HttpResponse:
    # What the browser keeps of a new scenario must not come back over another one that was opened since.
    draft_name = (
        page.typed.get("draft_name") or f"scenario {stored.agent_id} {draft.path or digest_of(draft.text)}"
    )
    context = fields_context(stored, draft, is_yaml=is_yaml) | {
        "heading": PurePosixPath(draft.path).stem or "New case",
        "draft_name": draft_name,
        "models": page.model_choices(),
        "problems": None,
        "values": page.typed,
    }
    return page.show("scenarios/editor.html", **context | more)


def fields_context(stored: StoredPack, draft: ScenarioDraft, *, is_yaml: bool) -> Json:
    """The context of scenarios/fields.html. A text that the form cannot show is given in the YAML view."""
    context = {"pack": stored, "draft": draft, "address": editor_address(stored, draft.path), "form": None}
    if is_yaml:
        return context
    try:
        form = ScenarioForm(draft.text)
    except UneditableYaml as error:
        return context | {"fault": f"The form cannot show this YAML, so it is given as it is. {error}"}
    if draft.path:
        form.controls["id",].placeholder = PurePosixPath(draft.path).stem
        form.controls["id",].help = "Results are kept under it, so a new name starts a new history."
    return context | {
        "form": form,
        "offered_checks": offered_checks(),
        "shared": _shared_checks(stored),
        "presets": list(PRESETS),
        "documents": offered_documents(stored),
        "table_path": path_in_pack(form.value_at(("inputs", "matrix_file"))),
    }


def _shared_checks(stored: StoredPack) -> list[str]:
    """What the manifest adds to every scenario, in words. A manifest that cannot be read shows among the problems."""
    try:
        manifest = read_mapping(decode_text(read_files(stored).get(MANIFEST, b"")).text)
    except (UneditableYaml, ValueError):
        return []
    shared = []
    if checks := list_or_empty(manifest.get("assertions")):
        shared.append(counted(len(checks), "check"))
    if manifest.get("optional_eval"):
        shared.append("settings for the judge")
    return shared
