"""A pack's Revisions tab, and its zip."""

from django.http import HttpRequest, HttpResponse
from pydantic import Field

from evals_app.pages.pack_tab import PackTab, short_diff
from evals_app.stored_packs.edits import restore_revision
from evals_app.stored_packs.files import find_revision
from evals_app.stored_packs.revision_history import FileChange, changes_between, etags_at, with_diffs
from evals_app.stored_packs.revisions import newest_revision
from evals_app.stored_packs.zips import zip_download
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.paging import page_at
from harnesses_app.pages.revisions import RevisionChoice, restored_message

REVISIONS_SHOWN, DIFFS_SHOWN = 25, 20
ORIGINS = {
    "console": "Edited in the console",
    "push": "Pushed from a folder",
    "upload": "Uploaded as a zip",
    "files": "Read from the server's folder",
    "merge": "Merged from the server's folder",
}


class Choice(RevisionChoice):
    # The place in the list of changed files.
    first: int = Field(0, ge=0, le=10**9)


class Revisions(PackTab):
    tab = "revisions"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted, newest = self.query(Choice), self.latest or newest_revision(self.pack)
        if newest is None:
            return self.show_tab("revisions")
        chosen = find_revision(self.pack, wanted.number) if wanted.number else newest
        against = wanted.compared_with(chosen.number)
        if against > newest.number:
            against = newest.number
        changes = page_at(
            changes_between(etags_at(self.pack, against), chosen.files), wanted.first, DIFFS_SHOWN
        )
        offset = wanted.offset
        if "offset" not in request.GET:
            offset = (newest.number - chosen.number) // REVISIONS_SHOWN * REVISIONS_SHOWN
        page = page_at(
            self.pack.revisions.defer("files", "outside").order_by("-number"), offset, REVISIONS_SHOWN
        )
        return self.show_tab(
            "revisions",
            page=page,
            rows=[(revision, ORIGINS[revision.source]) for revision in page.rows],
            chosen=chosen,
            origin=ORIGINS[chosen.source],
            newest=newest.number,
            against=against,
            changes=changes,
            diffs=self._diffs(changes.rows, against, chosen.number),
            values={"against": against},
        )

    def do_restore(self) -> HttpResponse:
        number = self.query(Choice).number
        if number is None:
            raise UserError("Choose the revision to restore.")
        before = self.latest.number if self.latest else 0
        saved = restore_revision(self.actor, self.pack, number, self.based_on)
        return self.done(restored_message(number, before, saved.number), self.address("pack-versions"))

    def _diffs(self, changes: list[FileChange], before: int, after: int) -> list[Json]:
        return [
            {
                "path": each.path,
                "change": each.change,
                "diff": short_diff(each.diff),
                "is_current": self.latest and each.path in self.latest.files,
                "download_address": self.address(
                    "pack-download", path=each.path, number=after if each.etag else before
                ),
            }
            for each in with_diffs(self.pack, changes)
        ]


class Zip(PackTab):
    def get(self, request: HttpRequest) -> HttpResponse:
        return zip_download(self.pack, self.query(Choice).number)
