"""Harnesses, agents and capabilities: what may be saved, saving it as a revision, and reading it back."""
