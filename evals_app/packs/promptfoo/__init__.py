"""Turning a promptfoo config into a pack and its agents. None of the code in the config is run."""
