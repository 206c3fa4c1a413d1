"""From files to validated packs and catalogs. Plain Python."""
