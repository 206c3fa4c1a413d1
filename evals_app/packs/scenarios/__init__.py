"""Reading and checking each part of a scenario file. Start at `reader.py`."""
