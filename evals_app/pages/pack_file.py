"""One of a pack's files: reading, writing, renaming and deleting it."""

from unicodedata import normalize

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from pydantic import BaseModel, Field

from evals_app.packs.limits import MAX_PATH_BYTES
from evals_app.packs.loader import MANIFEST
from evals_app.pages.pack_tab import PackTab, editable_text, merge_for_form, short_diff
from evals_app.stored_packs.edits import EditConflict, check_edit, save_edit
from evals_app.stored_packs.files import find_revision, read_files, require_revision, why_read_only
from evals_app.stored_packs.revision_history import diff_of, text_of
from evals_app.stored_packs.zips import attachment
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.errors import Conflict, NotFound, UserError
from harnesses_app.lib.text import Json, clip, quoted
from harnesses_app.runtime.images import image_type

# Of a file that is too large to edit.
CHARACTERS_SHOWN = 50_000


class FileChoice(BaseModel):
    path: str = Field("", max_length=MAX_PATH_BYTES)
    number: int | None = Field(None, ge=1, le=10**9)


def _taken_message(path: str) -> str:
    return f"The pack has {quoted(path)} already. Choose another path."


class OneFile(PackTab):
    """Without a path, it is the form for a new file."""

    _conflict: Json | None = None

    @cached_property
    def path(self) -> str:
        return self.query(FileChoice).path

    def get(self, request: HttpRequest) -> HttpResponse:
        latest = require_revision(self.pack)
        content = read_files(self.pack, latest).get(self.path)
        # Text that was typed stays in its form, even if someone has deleted the file meanwhile.
        if self.path and content is None and "text" not in self.typed:
            raise NotFound(
                f"The pack has no file {quoted(self.path)}. If it once had, its revisions still hold it."
            )
        text = editable_text(content or b"")
        why_not = why_read_only(self.pack, self.path) if self.path else ""
        return self.show_tab(
            "file",
            path=self.path,
            exists=content is not None,
            size=len(content or b""),
            is_manifest=self.path == MANIFEST,
            why_read_only=why_not,
            is_writable=self.actor.can("editor") and not why_not,
            is_editable=text is not None or "text" in self.typed,
            is_image=bool(image_type(content or b"")),
            is_not_utf8=bool(text and content and decode_text(content).is_guess),
            shown_text=clip(text_of(content or b"") or "", CHARACTERS_SHOWN) if text is None else text,
            problems=[problem for problem in self.pack.problems if problem["file"] == self.path],
            other_editor=content is not None and self.other_editor(self.path),
            download_address=self.address("pack-download", path=self.path, number=latest.number),
            conflict=self._conflict,
            values={"text": text, "based_on": latest.number, "new_path": self.path},
        )

    def do_check(self) -> HttpResponse:
        """The problems that saving would meet, for the form to show while someone types."""
        path = self.path or self.typed.get("new_path", "").strip()
        problems: list[Json] = []
        if not self.path and self._is_taken(path):
            problems = [{"file": path, "line": None, "message": _taken_message(path), "is_error": True}]
        elif path:
            checked = check_edit(self.actor, self.pack, {path: self.typed.get("text", "").encode()})
            problems = [each for each in checked.problems if each["file"] == path or each in checked.refusals]
        return self.show("pack_files/problems.html", problems=problems, path=path, is_checked=bool(path))

    def do_save(self) -> HttpResponse:
        before = require_revision(self.pack)
        path = self.path or self._free_path()
        if "text" not in self.typed:
            raise UserError("The form has no text. Open it again.")
        text, original = self.typed["text"], read_files(self.pack, self.based_on).get(path) or b""
        # Opening and saving a file that is not UTF-8 must not rewrite it.
        content = original if text == text_of(original) else encode_like(original, text)
        note = self.typed.get("note", "")
        try:
            saved = save_edit(self.actor, self.pack, {path: content}, based_on=self.based_on, note=note)
        except EditConflict as conflict:
            return self._show_conflict(conflict)
        message = f"Saved as revision {saved.number}."
        if saved.number == before.number:
            message = "Nothing was saved, because nothing has changed."
        elif read_files(self.pack, saved).get(path) != content:
            message += " Someone else changed this file while you were editing, and both changes are in it."
        return self.done(message, self.address("pack-files", path=path if path in saved.files else ""))

    def do_rename(self) -> HttpResponse:
        return self._copy("Renamed", {self.path: None})

    def do_copy(self) -> HttpResponse:
        return self._copy("Copied", {})

    def do_delete(self) -> HttpResponse:
        self._content()
        saved = save_edit(self.actor, self.pack, {self.path: None}, based_on=self.based_on)
        message = f"Deleted {self.path}, as revision {saved.number}. Earlier revisions still hold it."
        return self.done(message, self.address("pack-files"))

    def _copy(self, verb: str, removed: dict[str, None]) -> HttpResponse:
        latest, content, path = require_revision(self.pack), self._content(), self._free_path()
        note = f"{verb} {self.path} to {path}"
        saved = save_edit(
            self.actor, self.pack, {path: content, **removed}, based_on=latest.number, note=clip(note, 500)
        )
        return self.done(f"{note}, as revision {saved.number}.", self.address("pack-files", path=path))

    def _content(self) -> bytes:
        content = read_files(self.pack, require_revision(self.pack)).get(self.path)
        if content is None:
            raise NotFound(f"The pack has no file {quoted(self.path)}. Someone may just have removed it.")
        return content

    def _free_path(self) -> str:
        path = normalize("NFC", self.typed.get("new_path", "").strip())
        if not path:
            raise UserError("Give the file a path, such as fixtures/policy.md.", field="new_path")
        if self._is_taken(path):
            raise UserError(_taken_message(path), field="new_path")
        return path

    def _is_taken(self, path: str) -> bool:
        return normalize("NFC", path) in require_revision(self.pack).files

    def _show_conflict(self, conflict: EditConflict) -> HttpResponse:
        """The form again, now based on the latest revision, so that saving it is a choice made in full view."""
        self.latest = latest = require_revision(self.pack)
        merged = merge_for_form(conflict.base, conflict.mine, conflict.theirs)
        self._conflict = merged | {
            "is_deleted": conflict.theirs is None,
            "diff": short_diff(diff_of(conflict.path, conflict.base, conflict.theirs)),
        }
        self.typed["based_on"] = str(latest.number)
        if merged["text"] is not None:
            self.typed["text"] = merged["text"]
        return self.rejected(Conflict(str(conflict)))


class Download(PackTab):
    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(FileChoice)
        revision = find_revision(self.pack, wanted.number) if wanted.number else require_revision(self.pack)
        content = read_files(self.pack, revision).get(wanted.path)
        if content is None:
            raise NotFound(f"Revision {revision.number} has no file {quoted(wanted.path)}.")
        # The type comes from the bytes, and is never one that can hold a script, as SVG can.
        return attachment(wanted.path.rpartition("/")[2], content, image_type(content))
