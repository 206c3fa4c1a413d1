"""A pack's Files tab: the list, and adding files to it."""

from collections import Counter
from typing import Any
from unicodedata import normalize

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.pages.pack_file import OneFile
from evals_app.pages.pack_tab import PackTab
from evals_app.stored_packs.edits import save_edit
from evals_app.stored_packs.files import code_paths, file_sizes, require_revision
from evals_app.stored_packs.revision_history import edits_not_in_folder
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import counted, quoted
from harnesses_app.pages.paging import Offset, page_at

FILES_SHOWN = 100


class FileList(PackTab):
    def dispatch(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponseBase:
        """With a path, the address is that of one file."""
        if request.GET.get("path"):
            return OneFile.as_view()(request)
        return super().dispatch(request, *arguments, **options)

    def get(self, request: HttpRequest) -> HttpResponse:
        if self.latest is None:
            return self.show_tab("list")
        wanted, files = self.query(Offset), self.latest.files
        paths = [path for path in files if wanted.search.lower() in path.lower()]
        # The manifest and other files at the top come before the folders.
        page = page_at(sorted(paths, key=lambda path: ("/" in path, path)), wanted.offset, FILES_SHOWN)
        sizes, code = file_sizes(self.pack, self.latest), code_paths(self.pack)
        problems = Counter((problem["file"], problem["is_error"]) for problem in self.pack.problems)
        edits = {change.path for change in edits_not_in_folder(self.pack, self.latest)}
        conflicts = set(self.pack.conflicts.values_list("path", flat=True))
        rows = [
            {
                "path": path,
                "address": self.address("pack-files", path=path),
                "size": sizes[path],
                "conflict_address": path in conflicts and self.address("pack-conflicts", path=path),
                "errors": problems[path, True],
                "warnings": problems[path, False],
                "is_code": path in code,
                "is_edited": path in edits,
                "other_editor": self.other_editor(path),
            }
            for path in page.rows
        ]
        folders = {path.rpartition("/")[0] for path in files} | {"fixtures", "rubrics", "scenarios"}
        return self.show_tab(
            "list",
            page=page,
            rows=rows,
            file_count=len(files),
            edit_count=len(edits - conflicts),
            folders=sorted(folders - {""})[:FILES_SHOWN],
            max_bytes=MAX_TEXT_BYTES,
            values={"search": wanted.search, "folder": "fixtures"},
        )

    def do_upload(self) -> HttpResponse:
        uploads = self.request.FILES.getlist("file")
        if not uploads:
            raise UserError("Choose the files to upload.", field="file")
        folder = self.typed.get("folder", "").strip().strip("/")
        changes = {normalize("NFC", f"{folder}/{file.name}".lstrip("/")): file.read() for file in uploads}
        if len(changes) < len(uploads):
            raise UserError("Two of the files have the same name. Rename one.", field="file")
        before = require_revision(self.pack)
        taken = [path for path in changes if path in before.files]
        if taken and not self.typed.get("replace"):
            raise UserError(
                f"The pack has {quoted(taken[0])} already. "
                'Tick "Replace files of the same name", and choose the files again.'
            )
        note = f"Uploaded {next(iter(changes)) if len(changes) == 1 else counted(len(changes), 'file')}"
        saved = save_edit(self.actor, self.pack, changes, based_on=self.based_on, note=note)
        if saved.number == before.number:
            return self.done("Nothing was saved, because the pack has the same content already.")
        return self.done(f"{note}, as revision {saved.number}.")
