"""What the console needs to keep a pack's files: their paths, archives and merges."""
