"""The console's pages for packs, runs, trials and statistics."""
