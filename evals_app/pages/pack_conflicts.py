"""Where the console's files differ from the server's folder: conflicts, and edits that the folder lacks."""

import shlex

from django.http import HttpRequest, HttpResponse

from evals_app.pages.pack_tab import PackTab, editable_text, merge_for_form, short_diff
from evals_app.stored_packs.conflict_choices import Side, choose, state_of
from evals_app.stored_packs.edits import OpenConflict, open_conflicts
from evals_app.stored_packs.revision_history import diff_of, edits_not_in_folder
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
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
        return self.show_tab(
            "conflicts",
            conflicts=[(each.path, self.address("pack-conflicts", path=each.path)) for each in conflicts],
            unsaved=unsaved,
            page=page_at(
                [each for each in edits if each.path not in in_conflict],
                self.query(Offset).offset,
                EDITS_SHOWN,
            ),
            pull_command=shlex.join(["tackroom", "packs", "pull", self.pack.agent_id]),
            **(self._shown(chosen) if chosen else {}),
        )

    def do_keep_console(self) -> HttpResponse:
        return self._resolve("console")

    def do_take_folder(self) -> HttpResponse:
        return self._resolve("folder")

    def do_save_merged(self) -> HttpResponse:
        if "text" not in self.typed:
            raise UserError("Write the merged text.", field="text")
        return self._resolve(None)

    def _resolve(self, keep: Side | None) -> HttpResponse:
        path, text, seen = (self.typed.get(name, "") for name in ("path", "text", "seen"))
        saved = choose(self.actor, self.pack, path, keep=keep, text=text, seen=seen)
        if not self.pack.source:
            return self.done("The pack is removed. Its revisions stay.", self.address("pack-versions"))
        message = f"The conflict is resolved. The pack is at revision {saved.number}."
        return self.done(message, self.address("pack-conflicts"))

    def _shown(self, conflict: OpenConflict) -> Json:
        merged = merge_for_form(conflict.base, conflict.mine, conflict.theirs)
        sides = [("In the console", conflict.mine), ("In the server's folder", conflict.theirs)]
        return {
            "conflict": conflict,
            "seen": state_of(conflict),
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
