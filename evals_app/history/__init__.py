"""Runs that happened elsewhere or long ago: publishing, importing and pruning."""
