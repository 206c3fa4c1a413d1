"""Workbooks as two different programs write them, and a way to change their XML."""

import zipfile
from io import BytesIO

import openpyxl
import xlsxwriter

SHEET = "xl/worksheets/sheet1.xml"


def by_openpyxl(rows, change=lambda sheet: None):
    """A cell is a value, or a tuple of a value and its number format."""
    workbook = openpyxl.Workbook()
    for row, column, value, code in _cells(rows):
        cell = workbook.active.cell(row + 1, column + 1, value)
        if code:
            cell.number_format = code
    change(workbook.active)
    workbook.save(buffer := BytesIO())
    return buffer.getvalue()


def by_xlsxwriter(rows, change=lambda sheet: None, **options):
    with xlsxwriter.Workbook(buffer := BytesIO(), {"in_memory": True, **options}) as workbook:
        sheet = workbook.add_worksheet()
        for row, column, value, code in _cells(rows):
            sheet.write(row, column, value, workbook.add_format({"num_format": code}) if code else None)
        change(sheet)
    return buffer.getvalue()


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            value, code = cell if isinstance(cell, tuple) else (cell, None)
            yield row, column, value, code


def parts_of(content):
    with zipfile.ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return buffer.getvalue()


def replaced(content, old, new, part=SHEET):
    parts = parts_of(content)
    assert old.encode() in parts[part]
    return zipped(parts | {part: parts[part].replace(old.encode(), new.encode(), 1)})
