"""`python -m tackroom` is the `tackroom` command."""

import sys
from pathlib import Path

from tackroom._child import run_command

if __name__ == "__main__":
    # `python -m` puts the working directory first, where the user's files would hide our libraries.
    sys.path[:] = [entry for entry in sys.path if entry != str(Path.cwd())]
    sys.exit(run_command(sys.argv[1:]))
