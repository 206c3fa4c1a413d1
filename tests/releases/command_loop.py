"""Runs one command for each line of stdin. Starting a process for each of a hundred commands would take minutes."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from console.cli import main

if __name__ == "__main__":
    for line in sys.__stdin__:
        arguments, typed, variables = json.loads(line)
        sys.stdin = io.StringIO(typed)
        with (
            patch.dict(os.environ, variables),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
        ):
            code = main(arguments)
        print(json.dumps([code, out.getvalue(), err.getvalue()]), flush=True)
