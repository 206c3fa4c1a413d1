"""Cases from a spreadsheet: uploading a table, showing it and replacing it."""
