"""The zip archive that a workbook is. It may have been uploaded, so each part is measured before it is used."""

import zipfile
from io import BytesIO
from typing import IO, Any, NoReturn
from xml.parsers import expat

from evals_app.packs.limits import (
    MAX_ARCHIVE_ENTRIES,
    MAX_WORKBOOK_BYTES,
    MAX_WORKBOOK_CELLS,
    MAX_WORKBOOK_DEPTH,
    MAX_WORKBOOK_ELEMENTS,
    MIB,
)
from evals_app.packs.tables.rows import BadTable


def over_limit(limit: str) -> BadTable:
    advice = "Copy only the rows and columns of the cases to a new workbook, or split them."
    return BadTable(None, f"the workbook is over the limit of {limit}. {advice}")


class CheckedArchive(zipfile.ZipFile):
    """An archive of XML parts that raises BadTable once the parts that were opened are over a limit."""

    def __init__(self, content: bytes) -> None:
        super().__init__(BytesIO(content))
        self._bytes = self._cells = self._elements = self._depth = 0
        if len(self.infolist()) > MAX_ARCHIVE_ENTRIES:
            raise over_limit(f"{MAX_ARCHIVE_ENTRIES:,} parts")

    def open(self, name: str | zipfile.ZipInfo, *arguments: Any, **options: Any) -> IO[bytes]:
        entry = self.getinfo(name) if isinstance(name, str) else name
        self._bytes += entry.file_size
        if self._bytes > MAX_WORKBOOK_BYTES:
            raise over_limit(f"{MAX_WORKBOOK_BYTES // MIB} MiB when it is unpacked")
        # Python cannot limit how far the other methods expand a single block.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("unusual compression method")
        with super().open(entry) as packed:
            # One more than stated, so that an entry which lied about its size fails its checksum.
            content = packed.read(entry.file_size + 1)
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler = self._enter_element
        parser.EndElementHandler = self._leave_element
        parser.Parse(content, True)
        return BytesIO(content)

    def _enter_element(self, name: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        self._depth += 1
        if name == "c" or name.endswith(":c"):
            self._cells += 1
        if self._cells > MAX_WORKBOOK_CELLS:
            raise over_limit(f"{MAX_WORKBOOK_CELLS:,} cells, counting empty ones that have a format")
        if self._elements > MAX_WORKBOOK_ELEMENTS:
            raise over_limit(f"{MAX_WORKBOOK_ELEMENTS:,} XML elements")
        if self._depth > MAX_WORKBOOK_DEPTH:
            raise over_limit(f"{MAX_WORKBOOK_DEPTH} levels of XML")

    def _leave_element(self, name: str) -> None:
        self._depth -= 1


def _refuse_doctype(*declaration: object) -> NoReturn:
    advice = "Open it in a spreadsheet program, and save it as .xlsx again."
    raise BadTable(None, f"the workbook has a DOCTYPE, which can declare XML entities. {advice}")
