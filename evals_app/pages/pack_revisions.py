"""A pack's Revisions tab, and its zip."""

from django.http import HttpRequest, HttpResponse
from pydantic import Field

from evals_app.pages.pack_tab import MAX_DIFF_LINES, PackTab, short_diff
from evals_app.stored_packs.edits import restore_revision
from evals_app.stored_packs.files import find_revision
from evals_app.stored_packs.revision_history import FileChange, changes_between, etags_at, with_diffs
from evals_app.stored_packs.revisions import Contents, newest_revision
from evals_app.stored_packs.zips import zip_download
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.paging import page_at
from harnesses_app.pages.revisions import RevisionChoice, restored_message

REVISIONS_SHOWN, DIFFS_SHOWN = 25, 20
MAX_BYTES_COMPARED, MAX_LINES_OF_ONE_DIFF = 256 * 1024, 5000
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
    # One changed file, to show alone and at length.
    path: str = ""


class Revisions(PackTab):
    tab = "revisions"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted, newest = self.query(Choice), self.latest or newest_revision(self.pack)
        if newest is None:
            return self.show_tab("revisions")
        chosen = find_revision(self.pack, wanted.number) if wanted.number else newest
        against = min(wanted.compared_with(chosen.number), newest.number)
        changed = changes_between(etags_at(self.pack, against), chosen.files)
        alone = [each for each in changed if each.path == wanted.path]
        changes = page_at(alone or changed, wanted.first, DIFFS_SHOWN)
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
            diffs=self._diffs(changes.rows, against, chosen.number, is_alone=bool(alone)),
            is_alone=bool(alone),
            values={"against": against},
        )

    def do_restore(self) -> HttpResponse:
        number = self.query(Choice).number
        if number is None:
            raise UserError("Choose the revision to restore.")
        before = self.latest.number if self.latest else 0
        saved = restore_revision(self.actor, self.pack, number, self.based_on)
        return self.done(restored_message(number, before, saved.number), self.address("pack-versions"))

    def _diffs(self, changes: list[FileChange], before: int, after: int, *, is_alone: bool) -> list[Json]:
        compared = changes if is_alone else self._quick_to_compare(changes)
        most_lines = MAX_LINES_OF_ONE_DIFF if is_alone else MAX_DIFF_LINES
        diffs = {each.path: short_diff(each.diff, most_lines) for each in with_diffs(self.pack, compared)}
        return [
            {
                "path": each.path,
                "change": each.change,
                "diff": diffs.get(each.path),
                "is_current": self.latest and each.path in self.latest.files,
                "download_address": self.address(
                    "pack-download", path=each.path, number=after if each.etag else before
                ),
            }
            for each in changes
        ]

    def _quick_to_compare(self, changes: list[FileChange]) -> list[FileChange]:
        """The others are compared when someone asks for them."""
        sides = {each.path: [etag for etag in (each.previous_etag, each.etag) if etag] for each in changes}
        sizes = Contents(self.pack).sizes(etag for etags in sides.values() for etag in etags)
        chosen, room = [], MAX_BYTES_COMPARED
        for change in changes:
            size = sum(sizes[etag] for etag in sides[change.path])
            if size <= room:
                chosen.append(change)
                room -= size
        return chosen


class Zip(PackTab):
    def get(self, request: HttpRequest) -> HttpResponse:
        return zip_download(self.pack, self.query(Choice).number)
