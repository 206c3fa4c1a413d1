"""Checking the code that a pack's checks and tools name, and storing it in the pack."""
