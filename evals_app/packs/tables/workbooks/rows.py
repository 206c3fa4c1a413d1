"""The rows of the one sheet of a workbook that holds the table."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from evals_app.packs.limits import MAX_COLUMNS, MAX_VARIANTS, MAX_WORKBOOK_CELLS, MAX_WORKBOOK_CHARACTERS
from evals_app.packs.tables.rows import BadTable, FindHeader, Header, Record, Row, Warn, is_blank, named_rows
from evals_app.packs.tables.workbooks.archive import over_limit
from evals_app.packs.tables.workbooks.sheets import Sheet, read_sheets
from harnesses_app.lib.text import counted, quoted


def workbook_rows(content: bytes, find_header: FindHeader, warn: Warn) -> Iterator[Row]:
    """Read the table of an .xlsx file. The line of each row is its number in the sheet."""
    sheets = filled_sheets(content)
    if not sheets:
        return
    sheet, *rivals = best_sheets(sheets, find_header)
    if rivals and find_header(_records(sheet)).expected:
        advice = "Put all the cases on one sheet, or start the other sheet's name with _."
        names = f"{quoted(sheet.name)} and {quoted(rivals[0].name)}"
        raise BadTable(None, f"the sheets {names} could both be the table. {advice}")
    for other in sheets:
        if other is not sheet:
            message = (
                f"the sheet {quoted(other.name)} is left out, because only {quoted(sheet.name)} is read."
            )
            warn(None, f"{message} Move any cases there, or start the other sheet's name with _.")
    yield from sheet_rows(sheet, find_header, warn)


def filled_sheets(content: bytes) -> list[Sheet]:
    return [sheet for sheet in read_sheets(content) if sheet.rows and not sheet.name.startswith("_")]


def sheet_rows(sheet: Sheet, find_header: FindHeader, warn: Warn) -> Iterator[Row]:
    header = find_header(_records(sheet))
    _check_cells(sheet, header)
    _fill_merged_cells(sheet, header)
    _warn_about_hidden_cells(sheet, header, warn)
    yield from named_rows(_records(sheet), header.line, warn, unit="row")


def best_sheets(sheets: list[Sheet], find_header: FindHeader) -> list[Sheet]:
    """The visible sheets whose headers fit best."""
    found = [(sheet, find_header(_records(sheet))) for sheet in sheets if not sheet.is_hidden]
    if not found:
        raise BadTable(None, f"only hidden sheets have cells, such as {quoted(sheets[0].name)}. Unhide one.")
    most = max(header.expected for _, header in found)
    return [sheet for sheet, header in found if header.expected == most]


def _records(sheet: Sheet) -> Iterator[Record]:
    """Yield the rows that are not blank, all as wide as the widest, as a spreadsheet program saves CSV."""
    width = min(max(map(max, sheet.rows.values())), MAX_COLUMNS)
    for number in _filled_rows(sheet):
        cells = sheet.rows[number]
        yield number, [cells.get(column, "") for column in range(1, width + 1)]


def _filled_rows(sheet: Sheet) -> list[int]:
    return sorted(number for number, cells in sheet.rows.items() if not is_blank(cells.values()))


def _check_cells(sheet: Sheet, header: Header) -> None:
    for (row, _), message in sheet.problems.items():
        # A title is left out, so it does not matter what it holds.
        if row >= header.line:
            raise BadTable(row, message)
    for row, cells in sheet.rows.items():
        if max(cells) > MAX_COLUMNS:
            raise BadTable(row, f"this row has a cell beyond the limit of {MAX_COLUMNS:,} columns. Clear it.")
    if sum(row > header.line for row in _filled_rows(sheet)) > MAX_VARIANTS:
        raise over_limit(f"{MAX_VARIANTS:,} rows")


def _fill_merged_cells(sheet: Sheet, header: Header) -> None:
    """Give the text of a cell that is merged down a column to each row that it spans."""
    rows = _filled_rows(sheet)
    named = [column for column, name in enumerate(header.cells, 1) if name.strip()]
    cells = characters = 0
    for merged in sheet.merged:
        if merged.max_row <= header.line:
            continue
        spanned_rows = _between(rows, merged.min_row, merged.max_row)
        spanned_columns = _between(named, merged.min_col, merged.max_col)
        text = sheet.rows.get(merged.min_row, {}).get(merged.min_col, "")
        cells += len(spanned_rows)
        characters += len(spanned_rows) * len(text)
        if cells > MAX_WORKBOOK_CELLS:
            raise over_limit(f"{MAX_WORKBOOK_CELLS:,} cells in merged ranges")
        if characters > MAX_WORKBOOK_CHARACTERS:
            raise over_limit(f"{MAX_WORKBOOK_CHARACTERS:,} characters in merged ranges")
        if not (text.strip() and spanned_columns):
            continue
        if merged.min_row <= header.line:
            if spanned_rows[-1] > header.line:
                advice = "Unmerge them, and give the table one row of column names."
                raise BadTable(
                    header.line, f"the merged cells {merged.coord} reach below the header. {advice}"
                )
        elif len(spanned_columns) > 1:
            advice = "Unmerge them and fill in each, or remove the row if it is a heading."
            raise BadTable(merged.min_row, f"the merged cells {merged.coord} span several columns. {advice}")
        else:
            for row in spanned_rows:
                sheet.rows[row][spanned_columns[0]] = text


def _between(ordered: list[int], first: int, last: int) -> list[int]:
    return ordered[bisect_left(ordered, first) : bisect_right(ordered, last)]


def _warn_about_hidden_cells(sheet: Sheet, header: Header, warn: Warn) -> None:
    """Hidden cells are read, so that a filter which was left on cannot take cases out of a run."""
    hidden = [row for row in _filled_rows(sheet) if row > header.line and row in sheet.hidden_rows]
    if hidden:
        message = f"hidden rows are read too: {counted(len(hidden), 'row')}, starting with this one."
        warn(hidden[0], f"{message} Unhide or delete them.")
    for column, name in enumerate(header.cells, 1):
        if name.strip() and any(column in columns for columns in sheet.hidden_columns):
            warn(header.line, f"the hidden column {quoted(name)} is read too. Unhide or delete it.")
