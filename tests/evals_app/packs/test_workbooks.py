import subprocess
import sys
from datetime import date, datetime, time, timedelta

import pytest

from evals_app.packs.scenarios.matrix_files import Columns
from evals_app.packs.tables.workbooks.rows import workbook_rows
from tests.evals_app.packs.test_tables import CLEAN, load
from tests.support.workbooks import by_openpyxl, by_xlsxwriter, replaced, zipped

HEADER = ["order_id", "note"]
TABLE = [HEADER, [1, "a"], [2, "b"]]
WRITERS = pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter])
MOMENT = datetime(2024, 3, 5, 14, 7, 9)
SHOWN = [
    (18.0, None, "18"),
    (1200, None, "1200"),
    (0.1 + 0.7, None, "0.8"),
    (100.1 - 100, None, "0.1"),
    (1234567890.12, None, "1234567890.12"),
    (1 / 3, None, "0.333333333333333"),
    (-0.00001, None, "-0.00001"),
    (True, None, "TRUE"),
    ("007", None, "007"),
    ("one\r\ntwo", None, "one\ntwo"),
    (7, "000", "007"),
    (7, "@", "7"),
    ("7", '"ID-"@', "ID-7"),
    (123456789, "000-00-0000", "123-45-6789"),
    (0.075, "0.0%", "7.5%"),
    (2.675, "0.00", "2.68"),
    (-0.001, "0.00", "0.00"),
    (0.5, "#.##", ".5"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
    (2_500_000, '0.0,,"M"', "2.5M"),
    (5, '0 "days"', "5 days"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.00123, "0.0E+00", "1.2E-03"),
    (date(2024, 3, 5), "d.m.yyyy", "5.3.2024"),
    (MOMENT, "dd/mm/yyyy", "05/03/2024"),
    (MOMENT, "[$-409]ddd, mmmm d, yy;@", "Tue, March 5, 24"),
    (MOMENT, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2024-03-05"),
    (MOMENT, "YYYY-MM-DD HH:MM:SS", "2024-03-05 14:07:09"),
    (time(14, 30), "h:mm AM/PM", "2:30 PM"),
    (time(0, 1, 2, 500_000), "mm:ss.0", "01:02.5"),
    (timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
]


def notes(content):
    return [
        row.cells["note"]
        for row in workbook_rows(content, Columns(["note"]).find_header, lambda line, message: None)
    ]


def read(files, content):
    source = load(files, content, "rows.xlsx")
    return [case.task().description for case in source.pack.cases()], source.problems.all


@WRITERS
def test_a_workbook_gives_the_cases_of_the_same_table_in_csv(files, write):
    rows = [
        ["Label", "Order ID", "note"],
        ["a", (7, "000"), "café, no"],
        [],
        ["b", (1.1, "0.00"), "two\nlines"],
    ]
    source = load(files, write(rows), "rows.xlsx")
    assert source.problems.all == []
    assert source.pack.digest == load(files, CLEAN).pack.digest


@WRITERS
def test_cells_are_read_as_they_are_shown(write):
    rows = [["note"], *([(value, code)] for value, code, _ in SHOWN)]
    assert notes(write(rows)) == [text for _, _, text in SHOWN]


def test_the_date_formats_that_follow_the_region_are_read_in_iso_form():
    rows = [["note"], [(MOMENT, 14)], [(MOMENT, 22)]]
    assert notes(by_xlsxwriter(rows)) == ["2024-03-05", "2024-03-05 14:07"]


def test_dates_that_count_from_1904_and_escaped_texts_are_read():
    rows = [["note"], [(MOMENT, "yyyy-mm-dd")], ["a_x000D_b"]]
    assert notes(by_xlsxwriter(rows, date_1904=True)) == ["2024-03-05", "a_x000D_b"]


def test_a_formula_gives_its_saved_value(files):
    content = by_xlsxwriter(
        [HEADER, ["=1-1", "a"]], lambda sheet: sheet.write_formula("B2", '=""', None, "x")
    )
    content = replaced(content, "<v>x</v>", "<v></v>")
    content = replaced(content, ' fullCalcOnLoad="1"', "", "xl/workbook.xml")
    assert read(files, content) == (["0 "], [])


def test_the_declared_size_and_empty_formatted_cells_do_not_matter(files):
    content = by_xlsxwriter(TABLE, lambda sheet: sheet.set_column("C:XFD", None, None, {"hidden": True}))
    content = replaced(content, 'ref="A1:B3"', 'ref="A1"')
    content = replaced(
        content, "</sheetData>", '<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    )
    assert read(files, content) == (["1 a", "2 b"], [])


def test_a_cell_that_is_merged_downwards_fills_its_rows(files):
    content = by_openpyxl([HEADER, [1, "a"], [2], [], [3, "c"]], lambda sheet: sheet.merge_cells("B2:B4"))
    assert read(files, content) == (["1 a", "2 a", "3 c"], [])


def other_sheet(name, rows, state="visible"):
    def add(sheet):
        other = sheet.parent.create_sheet(name, 0)
        other.sheet_state = state
        sheet.parent.active = sheet
        for row in rows:
            other.append(row)

    return by_openpyxl(TABLE, add)


def hiding(method, *where):
    return by_xlsxwriter(TABLE, lambda sheet: getattr(sheet, method)(*where, None, None, {"hidden": True}))


WARNED = {
    "header is on row 3": (
        1,
        by_openpyxl([["=TODAY()"], [], *TABLE], lambda sheet: sheet.merge_cells("A1:B1")),
    ),
    "column 3 has no name": (1, by_openpyxl([*TABLE[:2], [2, "b", "check this"]])),
    "hidden rows are read too": (3, hiding("set_row", 2)),
    'hidden column "note"': (1, hiding("set_column", "B:D")),
    '"Help" is left out': (None, other_sheet("Help", [["note", "What to ask"], ["#N/A"]])),
    '"Old" is left out': (None, other_sheet("Old", TABLE, "hidden")),
}


@pytest.mark.parametrize("said", WARNED)
def test_what_is_left_out_or_hidden_gets_a_warning(files, said):
    line, content = WARNED[said]
    tasks, (problem,) = read(files, content)
    assert tasks == ["1 a", "2 b"]
    assert (problem.line, problem.is_error) == (line, False) and said in problem.message


@pytest.mark.parametrize(("name", "rows"), [("_Old", TABLE), ("Empty", [])])
def test_a_sheet_that_is_switched_off_or_empty_gets_no_warning(files, name, rows):
    assert read(files, other_sheet(name, rows)) == (["1 a", "2 b"], [])


PLAIN = by_xlsxwriter(TABLE)
REFUSED = {
    "B2 has a formula with no saved value": (2, by_openpyxl([HEADER, [1, "=1+1"]])),
    "A2 has a formula with no saved value": (2, by_xlsxwriter([HEADER, ["=1+1"]])),
    'B3 holds the error "#N/A"': (3, by_openpyxl([*TABLE[:2], [2, "#N/A"]])),
    "A2 has more than the 15 digits": (2, by_xlsxwriter([HEADER, [4111111111111111]])),
    "A2 has a number format": (2, by_openpyxl([HEADER, [(0.5, "# ?/?")]])),
    "B2 has a number format": (2, by_openpyxl([HEADER, [1, (MOMENT, "[$-407]d. mmmm")]])),
    "out of range": (2, by_openpyxl([HEADER, [(1e12, "yyyy")]])),
    "A4:B4 span several": (4, by_openpyxl([*TABLE, ["Refunds"]], lambda sheet: sheet.merge_cells("A4:B4"))),
    "reach below the header": (1, by_openpyxl(TABLE, lambda sheet: sheet.merge_cells("A1:A2"))),
    "could both be the table": (None, other_sheet("More", TABLE)),
    "two columns": (1, by_openpyxl([["note", "note"], [1, 2]])),
    "no rows of data": (1, by_openpyxl([])),
    "1,000 columns": (2, by_xlsxwriter(TABLE, lambda sheet: sheet.write("XFD2", "x"))),
    "beyond the limit": (1, replaced(PLAIN, "</row>", "<c/>" * 19_000 + "<c><v>1</v></c></row>")),
    "encrypted": (None, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)),
    "end its name with .csv": (None, CLEAN.encode()),
    "not an ordinary .xlsx": (None, zipped({"word/document.xml": "<a/>"})),
    "damaged": (None, replaced(PLAIN, "</sheetData>", "")),
    "is damaged": (
        None,
        replaced(PLAIN, "</sheets>", '<sheet name="B" sheetId="2"/></sheets>', "xl/workbook.xml"),
    ),
    "XML entities": (None, replaced(PLAIN, "<worksheet", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet')),
    "50 levels": (None, replaced(PLAIN, "<sheetData>", "<a>" * 60 + "</a>" * 60 + "<sheetData>")),
    "characters": (None, by_xlsxwriter([HEADER, *[["x" * 30_000]] * 300])),
}


@pytest.mark.parametrize("said", REFUSED)
def test_a_bad_workbook_is_refused_at_its_row(files, said):
    line, content = REFUSED[said]
    (problem,) = load(files, content, "rows.xlsx").problems.errors
    assert (problem.file.name, problem.line) == ("rows.xlsx", line) and said in problem.message


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ("archive.MAX_WORKBOOK_BYTES", "unpacked"),
        ("archive.MAX_WORKBOOK_CELLS", "0 cells"),
        ("archive.MAX_WORKBOOK_ELEMENTS", "0 XML elements"),
        ("archive.MAX_ARCHIVE_ENTRIES", "0 parts"),
        ("rows.MAX_VARIANTS", "0 rows"),
        ("sheets.MAX_SHEETS", "0 sheets"),
    ],
)
def test_a_workbook_over_a_limit_is_refused(files, monkeypatch, limit, said):
    monkeypatch.setattr(f"evals_app.packs.tables.workbooks.{limit}", 0)
    (problem,) = load(files, PLAIN, "rows.xlsx").problems.errors
    assert said in problem.message


@pytest.mark.parametrize("name", ["rows.xls", "rows.ods", "rows.numbers", "~$rows.xlsx"])
def test_other_files_of_spreadsheet_programs_are_refused_by_name(files, name):
    (problem,) = load(files, PLAIN, name).problems.errors
    assert ("lock file" if name.startswith("~") else "Save it as .xlsx") in problem.message


@pytest.mark.system
def test_openpyxl_is_not_imported_until_a_workbook_is_read():
    code = "import sys, evals_app.packs.loader; sys.exit('openpyxl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
