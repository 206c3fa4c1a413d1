"""Reading and writing tables of cases: CSV, TSV, JSON and workbooks."""
