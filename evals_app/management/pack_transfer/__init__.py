"""`tackroom packs pull` and `push`: merging a pack between a folder and the console."""
