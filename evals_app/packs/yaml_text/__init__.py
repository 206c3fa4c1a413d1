"""Reading YAML with its line numbers, and changing values in it without touching other lines."""
