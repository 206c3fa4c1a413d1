"""Where the console's files differ from the server's folder: conflicts, and edits that the folder lacks."""

import shlex

from django.db import transaction
from django.http import HttpRequest, HttpResponse

from evals_app.models.pack_files import PackConflict
from evals_app.packs.stored_copy import etag_of
from evals_app.pages.pack_tab import PackTab, as_saved, editable_text, merge_for_form, short_diff
from evals_app.stored_packs.edits import OpenConflict, lock_for_edit, open_conflicts, resolve_conflict
from evals_app.stored_packs.revision_history import diff_of, edits_not_in_folder
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.text import Json, quoted
from harnesses_app.pages.paging import Offset, page_at

EDITS_SHOWN = 50


class Conflicts(PackTab):
    def get(self, request: HttpRequest) -> HttpResponse:
        conflicts = open_conflicts(self.pack)
        wanted = self.typed.get("path") or request.GET.get("path")
        chosen = next(
            (each for each in conflicts if each.path == wanted), conflicts[0] if conflicts else None
        )
        in_conflict = {each.path for each in conflicts}
        edits = edits_not_in_folder(self.pack, self.latest) if self.latest else []
        is_about_chosen = chosen is not None and chosen.path == self.typed.get("path")
        # What was typed for a conflict that has closed must not turn up in the form of another.
        unsaved = None if is_about_chosen else self.typed.pop("text", None)
        server = request.build_absolute_uri("/").rstrip("/")
        return self.show_tab(
            "conflicts",
            conflicts=[(each.path, self.address("pack-conflicts", path=each.path)) for each in conflicts],
            unsaved=unsaved,
            page=page_at(
                [each for each in edits if each.path not in in_conflict],
                self.query(Offset).offset,
                EDITS_SHOWN,
            ),
            pull_command=shlex.join(["tackroom", "packs", "pull", self.pack.agent_id, "--server", server]),
            **(self._shown(chosen) if chosen else {}),
        )

    def do_keep_console(self) -> HttpResponse:
        return self._resolve("console")

    def do_take_folder(self) -> HttpResponse:
        return self._resolve("folder")

    def do_save_merged(self) -> HttpResponse:
        return self._resolve("merged")

    def _resolve(self, choice: str) -> HttpResponse:
        path = self.typed.get("path", "")
        with transaction.atomic():
            lock_for_edit(self.actor, self.pack)
            conflict = next((each for each in open_conflicts(self.pack) if each.path == path), None)
            if conflict is None:
                raise Conflict(f"Nothing was saved, because {quoted(path)} is no longer in conflict.")
            if self.typed.get("seen") != _state_of(conflict):
                raise Conflict(
                    f"Nothing was saved, because {quoted(path)} has changed again. Look at both sides, then choose."
                )
            content = conflict.mine if choice == "console" else conflict.theirs
            if choice == "merged":
                if "text" not in self.typed:
                    raise UserError("Write the merged text.", field="text")
                content = as_saved(self.typed["text"], conflict.theirs or conflict.mine)
            saved = resolve_conflict(self.actor, self.pack, path, content)
        if conflict.reason == PackConflict.Reason.FOLDER_GONE:
            message = (
                "The pack is removed. Its revisions stay."
                if content is None
                else "The pack stays in the console."
            )
            return self.done(message, self.address("pack-versions"))
        message = f"The conflict in {path} is resolved. The pack is at revision {saved.number}."
        return self.done(message, self.address("pack-conflicts"))

    def _shown(self, conflict: OpenConflict) -> Json:
        merged = merge_for_form(conflict.base, conflict.mine, conflict.theirs)
        sides = [("In the console", conflict.mine), ("In the server's folder", conflict.theirs)]
        return {
            "conflict": conflict,
            "seen": _state_of(conflict),
            "merged": merged,
            "base_text": editable_text(conflict.base),
            "sides": [
                {
                    "title": title,
                    "exists": content is not None,
                    "text": editable_text(content),
                    "is_unchanged": content == conflict.base,
                    "diff": short_diff(diff_of(conflict.path, conflict.base, content)),
                }
                for title, content in sides
            ],
            "values": {"text": merged["text"]},
        }


def _state_of(conflict: OpenConflict) -> str:
    """It changes when either side does, so that nobody decides about a text that they have not seen."""
    return " ".join("none" if side is None else etag_of(side) for side in (conflict.mine, conflict.theirs))
