"""Reading a table from an .xlsx workbook."""
