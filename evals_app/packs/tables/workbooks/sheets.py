"""The sheets of a workbook, with the text that each cell shows.

`openpyxl.load_workbook` is not used. It builds every cell of a merged range however large that is, and its
read-only mode reports no merged or hidden cells. Neither mode tells a blank from a formula with no value.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS

from evals_app.packs.limits import MAX_SHEETS, MAX_WORKBOOK_CHARACTERS
from evals_app.packs.tables.rows import BadTable
from evals_app.packs.tables.workbooks.archive import CheckedArchive, over_limit
from evals_app.packs.tables.workbooks.format_codes import BUILT_IN_CODES, UnreadableCell
from evals_app.packs.tables.workbooks.formats import shown_number, shown_text
from harnesses_app.lib.text import quoted, with_line_feeds

# Both a workbook with a password and an old .xls file start with these bytes.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ESCAPED_CHARACTER = re.compile("_x([0-9A-Fa-f]{4})_")
_TRUE = ("1", "true")

# openpyxl warns about features that it would lose when saving, which is never done here.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


@dataclass
class Sheet:
    """Rows and columns are numbered from 1."""

    name: str
    is_hidden: bool
    # The texts that are not empty, by row and then by column.
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    # Why a cell has no text that can be trusted, by its row and column.
    problems: dict[tuple[int, int], str] = field(default_factory=dict)
    merged: list[CellRange] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)


def read_sheets(content: bytes) -> list[Sheet]:
    """Read every sheet of cells. Raises BadTable if the file is no workbook, or is over a limit."""
    if content.startswith(_COMPOUND_FILE):
        advice = "Save it as .xlsx with no password."
        raise BadTable(None, f"the workbook is encrypted, or is an old .xls file. {advice}")
    try:
        sheets = list(_Workbook(content).sheets())
    except BadTable:
        raise
    except Exception:  # openpyxl has no error of its own for a damaged file, and raises many built-in ones.
        sheets = []
    if not sheets:
        advice = 'Save it as "Excel Workbook (.xlsx)". If it is text, end its name with .csv.'
        raise BadTable(None, f"the file is damaged, or is not an ordinary .xlsx workbook. {advice}")
    return sheets


class _SheetParser(WorkSheetParser):
    def parse_cell(self, element: Any) -> Any:
        """Add to openpyxl's cell whether it has a formula, and whether the formula's value was saved."""
        cell: dict[str, Any] = dict(super().parse_cell(element))
        children = {child.tag.rpartition("}")[2] for child in element}
        is_empty_text = element.get("t") == "str" and "v" in children
        cell["has_formula"] = "f" in children
        cell["has_value"] = cell["value"] is not None or is_empty_text
        return cell


class _Workbook:
    def __init__(self, content: bytes) -> None:
        self._archive = CheckedArchive(content)
        self._reader = ExcelReader(BytesIO(content), keep_links=False)
        self._reader.archive = self._archive
        self._reader.read_manifest()
        self._reader.read_workbook()
        self._epoch: datetime = self._reader.wb.epoch
        self._strings = self._shared_strings()
        self._codes = self._format_codes()
        # openpyxl's own reading of this flag is true also where the file lacks it.
        calculation = self._part(self._reader.parser.workbook_part_name).find("{*}calcPr")
        self._needs_calculation = calculation is not None and calculation.get("fullCalcOnLoad") in _TRUE
        self._characters = 0

    def sheets(self) -> Iterator[Sheet]:
        entries = list(self._reader.parser.find_sheets())
        if len(entries) < len(self._reader.parser.sheets):
            raise ValueError("openpyxl passed over a sheet that has no part")
        if len(entries) > MAX_SHEETS:
            raise over_limit(f"{MAX_SHEETS} sheets")
        for entry, relation in entries:
            if "chartsheet" not in relation.Type:
                sheet = Sheet(entry.name, is_hidden=entry.state in ("hidden", "veryHidden"))
                self._read_sheet(sheet, relation.target)
                yield sheet

    def _part(self, name: str) -> Element:
        return fromstring(self._archive.read(name))

    def _shared_strings(self) -> list[str]:
        """Read the texts that cells refer to. openpyxl's reader would remove "x005F_" from each of them."""
        part = self._reader.package.find(SHARED_STRINGS)  # type: ignore[no-untyped-call]
        if part is None:
            return []
        strings = []
        for item in self._part(part.PartName.lstrip("/")).iterfind("{*}si"):
            pieces = item.findall("{*}t") + item.findall("{*}r/{*}t")
            strings.append("".join(piece.text or "" for piece in pieces))
        return strings

    def _format_codes(self) -> list[str | None]:
        """List the number format of each cell style. A built-in format that is not known is None."""
        if ARC_STYLE not in self._archive.namelist():
            return ["General"]
        styles = self._part(ARC_STYLE)
        codes = dict(BUILT_IN_CODES)
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[int(custom.attrib["numFmtId"])] = custom.attrib["formatCode"]
        numbers = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")]
        return [codes.get(number) for number in numbers or [0]]

    def _read_sheet(self, sheet: Sheet, part_name: str) -> None:
        parser = _SheetParser(self._archive.open(part_name), self._strings, data_only=True)
        for _, cells in parser.parse():
            for cell in cells:
                self._add_cell(sheet, cell)
        if parser.merged_cells:
            sheet.merged = list(parser.merged_cells.mergeCell)
        for row, attributes in parser.row_dimensions.items():
            if attributes.get("hidden") in _TRUE:
                sheet.hidden_rows.add(int(row))
        for attributes in parser.column_dimensions.values():
            if attributes.get("hidden") in _TRUE:
                sheet.hidden_columns.append(range(int(attributes["min"]), int(attributes["max"]) + 1))

    def _add_cell(self, sheet: Sheet, cell: dict[str, Any]) -> None:
        row, column = cell["row"], cell["column"]
        try:
            text = self._text(cell)
        except UnreadableCell as problem:
            sheet.problems[row, column] = f"the cell {get_column_letter(column)}{row} {problem}"
            # The row must not pass for a blank one.
            text = "#"
        # Many cells can refer to one long text, so the size of the file does not limit this sum.
        self._characters += max(len(text), len(str(cell["value"] or "")))
        if self._characters > MAX_WORKBOOK_CHARACTERS:
            raise over_limit(f"{MAX_WORKBOOK_CHARACTERS:,} characters")
        if text:
            sheet.rows.setdefault(row, {})[column] = text

    def _text(self, cell: dict[str, Any]) -> str:
        value = cell["value"]
        # XlsxWriter saves 0 for each formula, and asks the program that opens the file to calculate them.
        is_placeholder = self._needs_calculation and value == 0 and cell["data_type"] == "n"
        if cell["has_formula"] and (is_placeholder or not cell["has_value"]):
            advice = "Recalculate and save the workbook in a spreadsheet program, or type the value."
            raise UnreadableCell(f"has a formula with no saved value. {advice}")
        if value is None:
            return ""
        if cell["data_type"] == "e":
            raise UnreadableCell(f"holds the error {quoted(value)}. Correct its formula, or type the value.")
        if isinstance(value, bool):
            return str(value).upper()
        code = self._codes[cell["style_id"] or 0]
        if isinstance(value, str):
            return shown_text(_unescaped(value), code)
        if cell["data_type"] == "d":
            if code == "General":
                return str(value)
            value = to_excel(value, self._epoch)  # type: ignore[no-untyped-call]
        return shown_number(value, code, self._epoch)


def _unescaped(text: str) -> str:
    """Restore the characters that are stored as _x000D_ and the like, and end each line with a line feed."""
    text = _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)
    # An emoji may be stored as two escapes, one for each half of its UTF-16 form.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return with_line_feeds(text)
