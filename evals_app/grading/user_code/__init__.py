"""Running the code of `python` and `command` checks and of stand-in tools, in processes of its own."""
