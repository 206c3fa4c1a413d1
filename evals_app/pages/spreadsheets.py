"""Uploading a table of cases, and reading, downloading and replacing one that a pack has."""

import base64
from dataclasses import replace
from hashlib import sha256
from urllib.parse import urlencode

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from evals_app.authoring.spreadsheets.checks import CHECKS
from evals_app.authoring.spreadsheets.new_tables import Choices, NewTable, guess_choices
from evals_app.authoring.spreadsheets.own_agents import answer_warning
from evals_app.authoring.spreadsheets.replacements import Replacement, guess_sources
from evals_app.authoring.spreadsheets.saving import replace_table, save_table
from evals_app.authoring.spreadsheets.stored_tables import StoredTable
from evals_app.authoring.spreadsheets.tables import Table, read_upload
from evals_app.models import StoredPack
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.packs.stored_copy import etag_of
from evals_app.packs.tables.reading import JSON_SUFFIXES, WORKBOOKS
from evals_app.packs.tables.rows import Row
from evals_app.packs.tables.writing import cell_text
from evals_app.stored_packs.files import read_files
from evals_app.stored_packs.versions import find_pack
from evals_app.stored_packs.zips import attachment
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip, counted
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at

ROWS_SHOWN, COLUMNS_SHOWN, CELL_CHARACTERS = 50, 40, 400
_ACCEPTED = ",".join((".csv", ".tsv", ".txt", *WORKBOOKS, *JSON_SUFFIXES))


class Spreadsheet(Page):
    """An upload is not stored until it is saved. Until then it travels with the form, so no refusal loses it."""

    section = "packs"

    @cached_property
    def pack(self) -> StoredPack:
        return find_pack(self.org_id, self.request.GET.get("pack", ""))

    @cached_property
    def written(self) -> WrittenPack:
        return WrittenPack(read_files(self.pack))

    @cached_property
    def stored(self) -> StoredTable | None:
        path = self.request.GET.get("file")
        return StoredTable(path, self.written) if path else None

    @cached_property
    def upload(self) -> Table:
        sheet = self.request.GET.get("sheet", "")
        file = self.request.FILES.get("file")
        if isinstance(file, UploadedFile):
            return read_upload(file.name or "", file.read(MAX_TEXT_BYTES + 1), sheet)
        try:
            content = base64.b64decode(self.typed["upload"], validate=True)
        except (KeyError, ValueError):
            raise UserError("Choose a spreadsheet.", field="file") from None
        return read_upload(self.typed.get("file_name", ""), content, sheet or self.typed.get("sheet", ""))

    @property
    def has_choices(self) -> bool:
        """Whether the form was filled in for this very table, and not for another file or sheet."""
        return self.typed.get("action") != "upload"

    @cached_property
    def new_table(self) -> NewTable:
        typed = self.typed
        if self.has_choices:
            texts = {
                name: typed.get(name, "")
                for name in ("question", "answer", "label", "check", "rubric", "name")
            }
            context = tuple(self.request.POST.getlist("context"))
            choices = Choices(**texts, context=context, skip_incomplete="skip_incomplete" in typed)
        else:
            choices = replace(guess_choices(self.upload), rubric=typed.get("rubric", ""))
        return NewTable(self.upload, choices, self.written)

    def replacement(self, stored: StoredTable) -> Replacement:
        if not self.has_choices:
            return Replacement(stored, self.upload, guess_sources(stored, self.upload), skip_incomplete=False)
        sources = {column: self.typed.get(f"source.{column}", "") for column in stored.table.columns}
        return Replacement(stored, self.upload, sources, skip_incomplete="skip_incomplete" in self.typed)

    def get(self, request: HttpRequest) -> HttpResponse:
        context = {
            "pack": self.pack,
            "accepted": _ACCEPTED,
            "limit": MAX_TEXT_BYTES,
            "address": self._address(),
        }
        if self.stored is None:
            tables, warning = self.written.tables(), answer_warning(self.pack)
            return self.show("new_cases/upload.html", tables=tables, answer_warning=warning, **context)
        if "download" in request.GET:
            name, content = self.stored.download()
            return attachment(name, content, None)
        view, table = self.query(Offset), self.stored.table
        page = page_at(table.matching(view.search), view.offset, ROWS_SHOWN)
        grid = _grid(
            table, page.rows, self.stored.headings, dict.fromkeys(self.stored.asked, "Sent to the agent")
        )
        return self.show(
            "new_cases/table.html",
            stored=self.stored,
            page=page,
            grid=grid,
            values=request.GET.dict(),
            **context,
        )

    def do_upload(self) -> HttpResponse:
        upload = self.upload
        context: Json = {
            "pack": self.pack,
            "stored": self.stored,
            "address": self._address(),
            "upload": upload,
            "content": base64.b64encode(upload.content).decode(),
            # What was chosen for one file or sheet must not be filled in for another.
            "draft_key": sha256(f"{self._address()} {upload.sheet}".encode() + upload.content).hexdigest(),
            "accepted": _ACCEPTED,
            "limit": MAX_TEXT_BYTES,
        }
        if upload.fault:
            return self.show("new_cases/choices.html", **context)
        if self.stored:
            return self.show("new_cases/replace.html", **context, **self._replacement_context(self.stored))
        return self.show("new_cases/new_table.html", **context, **self._new_table_context())

    do_preview = do_upload

    def do_save(self) -> HttpResponse:
        if self.upload.fault:
            raise UserError(self.upload.fault)
        if self.stored:
            replacement = self.replacement(self.stored)
            replace_table(self.actor, self.pack, replacement, self.typed.get("etag", ""))
            return self.done(f"The table is replaced: {replacement.changes}.", self._address())
        new_table = self.new_table
        draft = save_table(self.actor, self.pack, new_table)
        message = f"{counted(len(new_table.cases.rows), 'case')} saved as the scenario {draft.name}."
        if not new_table.can_fail:
            message += " It has no check yet, so it cannot fail: any answer passes."
        return self.done(message, self._address(next(iter(draft.attached))))

    def rejected(self, error: UserError, **names: object) -> HttpResponse:
        self._error = error
        return self.get(self.request) if error.field == "file" else self.do_upload()

    def _address(self, path: str = "") -> str:
        query = {"pack": self.pack.agent_id, "file": path or self.request.GET.get("file")}
        return "/spreadsheet?" + urlencode({name: value for name, value in query.items() if value})

    def _new_table_context(self) -> Json:
        new_table, upload = self.new_table, self.upload
        choices = new_table.choices
        roles = {choices.label: "Name", **dict.fromkeys(choices.context, "Also sent")}
        roles |= {choices.question: "Question", choices.answer: "Right answer"}
        return {
            "new_table": new_table,
            "answer_warning": answer_warning(self.pack),
            "cases": new_table.cases,
            "values": vars(choices).copy(),
            "choices": choices,
            "checks": [(name, check.title) for name, check in CHECKS.items()],
            "check": CHECKS.get(choices.check),
            "skip_incomplete": choices.skip_incomplete,
            "grid": _grid(upload, upload.rows[:ROWS_SHOWN], {}, roles),
        }

    def _replacement_context(self, stored: StoredTable) -> Json:
        replacement, upload = self.replacement(stored), self.upload
        fields = [
            (f"source.{column}", heading, replacement.sources.get(column, ""))
            for column, heading in stored.headings.items()
        ]
        roles = {
            source: "Sent to the agent"
            for column, source in replacement.sources.items()
            if column in stored.asked
        }
        return {
            "replacement": replacement,
            "answer_warning": answer_warning(self.pack, stored.answer_inputs),
            "cases": replacement.cases,
            "fields": fields,
            "etag": etag_of(stored.table.content),
            "skip_incomplete": self.has_choices and "skip_incomplete" in self.typed,
            "grid": _grid(upload, upload.rows[:ROWS_SHOWN], {}, roles),
        }


def _grid(table: Table, rows: list[Row], headings: dict[str, str], roles: dict[str, str]) -> Json:
    columns = table.columns[:COLUMNS_SHOWN]
    return {
        "headings": [(headings.get(column, column), roles.get(column)) for column in columns],
        "rows": [
            (row.line, [clip(cell_text(row.cells.get(each)), CELL_CHARACTERS) for each in columns])
            for row in rows
        ],
        "more_columns": len(table.columns) - len(columns),
    }
