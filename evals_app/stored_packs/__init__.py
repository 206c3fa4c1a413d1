"""The packs that the console holds: synced from the server's files, or uploaded."""
