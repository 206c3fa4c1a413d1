"""Running the code of `python` and `command` checks, in processes of its own."""
