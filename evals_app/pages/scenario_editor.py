"""The editor of one scenario: its form, its problems, trying it and saving it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.functional import cached_property
from pydantic import BaseModel

from evals_app.authoring import form_edits, scenario_files
from evals_app.authoring.controls import name_of
from evals_app.authoring.documents import with_new_document, without_unnamed_documents
from evals_app.authoring.form_problems import PlacedProblem, placed_problems
from evals_app.authoring.scenario_files import ScenarioDraft
from evals_app.authoring.scenario_form import ScenarioForm
from evals_app.authoring.trying import try_draft
from evals_app.models import StoredPack
from evals_app.packs.problems import InvalidFiles
from evals_app.packs.scenarios.written import MATRIX
from evals_app.packs.storage.file_paths import is_scenario_path
from evals_app.packs.yaml_text.editing import UneditableYaml
from evals_app.pages.new_pack import NewPack
from evals_app.pages.scenario_conflicts import conflict_page
from evals_app.pages.scenario_tries import Tried, fault_of_try, tried_context
from evals_app.pages.scenario_view import editor_page, fields_context, show_editor
from evals_app.pages.tags import pack_address
from evals_app.stored_packs.edits import EditConflict
from evals_app.stored_packs.files import require_revision
from evals_app.stored_packs.versions import find_pack
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json, quoted
from harnesses_app.pages.base import Page
from harnesses_app.pages.conflicts import shown_revision
from harnesses_app.pages.form_errors import page_message

_ATTACHED = "attached "


class Address(BaseModel):
    pack: str
    file: str = ""


class ScenarioEditor(Page):
    section = "packs"
    reading_role = "editor"

    @cached_property
    def pack(self) -> StoredPack:
        return find_pack(self.org_id, self.query(Address).pack)

    @property
    def is_yaml(self) -> bool:
        return self.typed.get("view") != "form"

    @cached_property
    def draft(self) -> ScenarioDraft:
        """What the page sent, with the form's values written into its YAML."""
        file = self.query(Address).file
        if file and not is_scenario_path(file):
            raise NotFound(f"{quoted(file)} is not the path of a scenario file.")
        if "source" not in self.typed:
            raise UserError("The form was sent before it had loaded. Open it again.")
        attached = {
            name.removeprefix(_ATTACHED): text
            for name, text in self.typed.items()
            if name.startswith(_ATTACHED)
        }
        based_on = shown_revision(self.typed, require_revision(self.pack).number)
        return ScenarioDraft(self._typed_yaml(), based_on, file, attached)

    def get(self, request: HttpRequest) -> HttpResponse:
        if copied := request.GET.get("copy"):
            notice = f"This is a copy of {copied}, with a name of its own. It is not saved yet."
            return editor_page(
                self, self.pack, scenario_files.copy_scenario(self.pack, copied), notice=notice
            )
        if file := self.query(Address).file:
            return editor_page(self, self.pack, scenario_files.open_scenario(self.pack, file))
        return show_editor(self, self.pack, "")

    def post(self, request: HttpRequest, **names: Any) -> HttpResponse:
        """Only a save needs a receipt. A try may be sent again on purpose, and the rest store nothing."""
        if "edit" in self.typed:
            return self._edit()
        answers: dict[str, Callable[[], HttpResponse]] = {
            "check": lambda: self.show("scenarios/problems.html", pack=self.pack, **self._problems()),
            "try": self._try,
            "open": lambda: editor_page(self, self.pack, self.draft),
        }
        if answer := answers.get(self.typed.get("action", "")):
            return answer()
        return super().post(request, **names)

    def do_save(self) -> HttpResponse:
        note = self.typed.get("note", "").strip()
        saved = scenario_files.save_draft(self.actor, self.pack, self.draft, note)
        message = f"The case {saved.name} is saved."
        if not saved.is_changed:
            message = f"The case {saved.name} had no changes to save."
        if saved.is_merged:
            message += " Someone else had changed it meanwhile, and their changes are kept."
        query = urlencode({"tab": "cases", "saved": saved.name})
        return self.done(message, f"{pack_address(self.pack)}?{query}")

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        if isinstance(error, EditConflict):
            return conflict_page(self, self.pack, self.draft, is_yaml=self.is_yaml)
        self._error = error
        problems = self._problems()["problems"]
        if isinstance(error, InvalidFiles) and any(problem.is_error for problem in problems):
            self._error = UserError("The case is not saved yet, because of the errors under Problems.")
        elif isinstance(error, InvalidFiles) and self.draft.based_on < require_revision(self.pack).number:
            # The errors arose only in the merge with what was saved meanwhile.
            return conflict_page(self, self.pack, self.draft, is_yaml=self.is_yaml)
        return editor_page(
            self, self.pack, self.draft, is_yaml=self.is_yaml, is_unsaved=True, problems=problems
        )

    def _writing(self) -> list[str]:
        attached = [text for name, text in self.typed.items() if name.startswith(_ATTACHED)]
        try:
            texts = [self._typed_yaml(), *attached]
        except UneditableYaml:
            texts = [
                text for name, text in self.typed.items() if name.startswith(("source", "case.", _ATTACHED))
            ]
        return [text for text in texts if text.strip()]

    def _typed_yaml(self) -> str:
        source = self.typed.get("source", "")
        return source if self.is_yaml else form_edits.with_typed(ScenarioForm(source), self.typed)

    def _problems(self) -> Json:
        try:
            checked = scenario_files.check_draft(self.actor, self.pack, self.draft)
            form = None if self.is_yaml else ScenarioForm(self.draft.text)
        except NotFound:
            raise
        except UserError as error:
            return {"problems": [PlacedProblem(page_message(error), is_error=True)]}
        return {"problems": placed_problems(checked.problems, checked.path, form), "form": form}

    def _try(self) -> HttpResponse:
        options = {
            name: text for name in ("model", "judge_model") if (text := self.typed.get(name, "").strip())
        }
        stored, draft = self.pack, self.draft
        try:
            run = try_draft(self.actor, stored, draft, options)
        except UserError as error:
            return self.show("scenarios/tried.html", fault=fault_of_try(error))
        return self.show("scenarios/tried.html", **tried_context(run))

    def _edit(self) -> HttpResponse:
        """A button of the form was pressed. With htmx only the fields are drawn again, and otherwise the page."""
        verb, _, target = self.typed["edit"].partition(" ")
        is_yaml = target == "yaml" if verb == "view" else self.is_yaml
        draft = self.draft
        more: Json
        try:
            draft, focus = self._edited(draft, verb, target)
            more = {"focus": focus}
        except UserError as error:
            more = {"fault": str(error), "fault_at": error.field or ""}
        if "HX-Request" not in self.request.headers:
            return editor_page(self, self.pack, draft, is_yaml=is_yaml, is_unsaved=True, **more)
        return self.show("scenarios/fields.html", **fields_context(self.pack, draft, is_yaml=is_yaml) | more)

    def _edited(self, draft: ScenarioDraft, verb: str, target: str) -> tuple[ScenarioDraft, str]:
        """The draft after a button, and the id or name of what should have the focus."""
        wanted = self.typed.get(f"new {target}", "").strip()
        if verb in ("view", "redraw"):
            return draft, f"view-{target}"
        if verb == "write":
            draft = with_new_document(self.pack, draft, wanted)
            return draft, f"attached-{len(draft.attached)}"
        form = ScenarioForm(draft.text)
        if verb == "remove":
            draft = replace(draft, text=form_edits.with_part_removed(form, target))
            return without_unnamed_documents(draft), target.rpartition(".")[0]
        if verb == "remove-column":
            return replace(draft, text=form_edits.with_column_removed(form, target)), name_of(MATRIX)
        if verb == "add-column":
            text = form_edits.with_column_added(form, wanted)
            return replace(draft, text=text), name_of((*MATRIX, 0, wanted))
        text = form_edits.with_part_added(form, target, wanted)
        edited = ScenarioForm(text)
        added = [
            each for each in edited.controls if each not in form.controls and name_of(each).startswith(target)
        ]
        return replace(draft, text=text), name_of(added[0]) if added else target


urlpatterns = [
    path("new-pack", NewPack.as_view()),
    path("scenario", ScenarioEditor.as_view()),
    path("scenario/tried/<str:run_id>", Tried.as_view()),
]
