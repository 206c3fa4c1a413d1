"""Tools, prompt text and context behaviour: one module for each capability, listed in table.py."""
