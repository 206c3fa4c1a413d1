"""The process in which one call of the Python API runs its command.

It is started by its file name, with a folder that holds the request. It imports only the standard library until
`sys.path` is in order.
"""

import io
import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import redirect_stdout
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

REQUEST, REPLY = "request.json", "reply.json"
# How long a command may take to store what it has, once it is asked to stop.
STOP_WAIT_S = 30
_OWN_PACKAGES = ("console", "evals_app", "harnesses_app")
_CALLER_POLL_S = 0.2


def run_command(arguments: list[str]) -> int:
    _import_own_packages()
    from console.cli import main

    return main(arguments)


def _import_own_packages() -> None:
    """Import them from where this file is, since the user's project may have a `console` of its own."""
    here = Path(__file__).resolve()
    # They are beside this package when it is installed, and at the top of a checkout.
    root = next(folder for folder in here.parents if (folder / "evals_app").is_dir())
    for name in _OWN_PACKAGES:
        spec = PathFinder.find_spec(name, [str(root)])
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


class _Reply(io.TextIOBase):
    """Stands in for stdout. The command prints its JSON on the main thread, and an agent may print on any other."""

    def __init__(self, file: io.TextIOBase) -> None:
        self._file = file

    def write(self, text: str) -> int:
        is_command = threading.current_thread() is threading.main_thread()
        return (self._file if is_command else sys.stderr).write(text)

    def fileno(self) -> int:
        return sys.stderr.fileno()


def _stop_with_caller(caller: int, folder: Path) -> None:
    """If the caller is killed, stop as on SIGTERM, so that nothing more is spent and the run can be resumed."""
    while _is_alive(caller):
        time.sleep(_CALLER_POLL_S)
    shutil.rmtree(folder, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_WAIT_S)
    os._exit(128 + signal.SIGTERM)


def _is_alive(caller: int) -> bool:
    # On Windows a launcher stands between the two processes, and an orphan keeps its parent's id.
    return os.name != "posix" or os.getppid() == caller


def _answer(folder: Path) -> int:
    request = json.loads((folder / REQUEST).read_bytes())
    threading.Thread(target=_stop_with_caller, args=(request["caller"], folder), daemon=True).start()
    sys.path[:] = dict.fromkeys([*request["first_paths"], *sys.path, *request["last_paths"]])
    sys.argv[:] = ["tackroom", *request["arguments"]]
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8")
    with (folder / REPLY).open("w", encoding="utf-8") as file, redirect_stdout(_Reply(file)):
        return run_command(request["arguments"])


if __name__ == "__main__":
    sys.exit(_answer(Path(sys.argv[1])))
