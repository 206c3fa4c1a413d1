"""What the pages about a pack's files share."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.utils.functional import cached_property
from pydantic import BaseModel, Field

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.packs.problems import InvalidFiles
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.packs.storage.file_paths import is_scenario_path
from evals_app.packs.tables.reading import JSON_SUFFIXES, WORKBOOKS
from evals_app.pages.pack_frame import frame_context
from evals_app.stored_packs.files import latest_revision, read_contents, why_no_files
from evals_app.stored_packs.revision_history import text_of
from evals_app.stored_packs.versions import find_pack
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.line_merge import merge_lines
from harnesses_app.lib.text import Json, clip
from harnesses_app.pages.base import Page
from harnesses_app.pages.conflicts import CHARACTERS_SHOWN, CLASHES_SHOWN, shown_revision

# A browser is slow with more than this in a text box.
MAX_EDITED_BYTES = 2**20
MAX_DIFF_LINES = 400
_TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOKS, *JSON_SUFFIXES)


class PackChoice(BaseModel):
    pack: str = Field(max_length=255)


class PackTab(Page):
    section = "packs"
    tab = "files"
    _refusals: list[Json] | None = None

    @cached_property
    def pack(self) -> StoredPack:
        return find_pack(self.org_id, self.query(PackChoice).pack)

    @cached_property
    def latest(self) -> PackRevision | None:
        return latest_revision(self.pack)

    @property
    def based_on(self) -> int:
        return shown_revision(self.typed, self.latest.number if self.latest else 0)

    def address(self, page: str, **more: object) -> str:
        return f"/{page}?{urlencode({'pack': self.pack.agent_id} | more)}"

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        if isinstance(error, InvalidFiles):
            self._refusals = [vars(each) | {"file": each.file.as_posix()} for each in error.problems]
            error = UserError("Nothing was saved, because the pack would have errors.")
        return super().rejected(error, **names)

    def show_tab(self, template: str, **context: Any) -> HttpResponse:
        shared = {
            "latest": self.latest,
            "why_no_files": why_no_files(self.pack),
            "refusals": self._refusals,
            "query": urlencode({"pack": self.pack.agent_id}),
        }
        return self.show(
            f"pack_files/{template}.html", **frame_context(self.pack, self.tab) | shared | context
        )

    @cached_property
    def _tables(self) -> set[str]:
        """The files that scenarios take cases from. Only the scenario files are read to find them."""
        etags = self.latest.files if self.latest else {}
        contents = read_contents(self.pack, (etag for path, etag in etags.items() if is_scenario_path(path)))
        naming = {etag: content for etag, content in contents.items() if b"matrix_file" in content}
        files = {
            path: naming.get(etag, b"")
            for path, etag in etags.items()
            if etag in naming or etag not in contents
        }
        return set(WrittenPack(files).tables())

    def other_editor(self, path: str) -> tuple[str, str] | None:
        """The label and the address of the page that is made for this kind of file."""
        if is_scenario_path(path) and self.actor.can("editor"):
            return "Open in the form", self.address("scenario", file=path)
        if path.lower().endswith(_TABLE_SUFFIXES) and path in self._tables:
            return "Open as a table", self.address("spreadsheet", file=path)
        return None


def editable_text(content: bytes | None) -> str | None:
    return None if content is None or len(content) > MAX_EDITED_BYTES else text_of(content)


def merge_for_form(base: bytes | None, mine: bytes | None, theirs: bytes | None) -> Json:
    """`text` has both sides' changes, and `mine` in each of the `overlaps`. It is None if there is none to edit."""
    base_text, my_text, their_text = map(editable_text, (base, mine, theirs))
    if my_text is None or their_text is None:
        return {"text": their_text if mine is None else my_text, "overlaps": [], "overlap_count": 0}
    merged = merge_lines(base_text or "", my_text, their_text)
    overlaps = [
        each._replace(mine=clip(each.mine, CHARACTERS_SHOWN), theirs=clip(each.theirs, CHARACTERS_SHOWN))
        for each in merged.overlaps[:CLASHES_SHOWN]
    ]
    return {"text": merged.text, "overlaps": overlaps, "overlap_count": len(merged.overlaps)}


def short_diff(diff: str | None, most_lines: int = MAX_DIFF_LINES) -> Json:
    """The context of pack_files/diff.html."""
    lines = (diff or "").split("\n")
    return {
        "is_text": diff is not None,
        "text": "\n".join(clip(line, CHARACTERS_SHOWN) for line in lines[:most_lines]),
        "lines_left_out": max(len(lines) - most_lines, 0),
    }
