"""The folder through which one trial's spec and result pass."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken

from evals_app.trials.backends.messages import Message
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError

SPEC, STARTED, RESULT = "spec", "started", "result"
# The number is the time after which nobody can still be using the folder.
_FOLDER_NAME = re.compile(r"tackroom-(\d+)-[0-9a-f]{16}")
_CLOCK_MARGIN_S = 3600

M = TypeVar("M", bound=Message)


def configured_store() -> Path | None:
    """Made if need be. Raises UserError if it cannot be written to."""
    if not (written := variable("AGENTIC_RUN_STORE_PATH")):
        return None
    store = Path(os.path.expanduser(written)).absolute()
    try:
        store.mkdir(parents=True, exist_ok=True)
        problem = None if os.access(store, os.W_OK | os.X_OK) else "it is read-only"
    except OSError as error:
        problem = error.strerror
    if problem:
        raise UserError(
            f"The run store {store} cannot be used: {problem}. "
            "Set AGENTIC_RUN_STORE_PATH to a folder that you can write to."
        )
    return store


def new_folder_name(lifetime_s: float) -> str:
    return f"tackroom-{int(time.time() + lifetime_s + _CLOCK_MARGIN_S)}-{os.urandom(8).hex()}"


def remove_abandoned_folders(store: Path) -> None:
    """Those of a process that was killed before it could clean up."""
    for path in store.glob("tackroom-*"):
        if (name := _FOLDER_NAME.fullmatch(path.name)) and int(name[1]) < time.time():
            shutil.rmtree(path, ignore_errors=True)


class TrialFolder:
    """Its files are encrypted: trials share the store, and an answer may quote a secret until it is graded."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._cipher = Fernet(key)

    def write(self, name: str, message: Message) -> None:
        unfinished = self.path / f"{name}.part"
        unfinished.write_bytes(self._cipher.encrypt(message.as_text().encode()))
        # The reader may be another user.
        unfinished.chmod(0o644)
        unfinished.replace(self.path / name)

    def read(self, name: str, kind: type[M]) -> M:
        """Raises OSError or ValueError."""
        try:
            return kind.model_validate_json(self._cipher.decrypt((self.path / name).read_bytes()))
        except InvalidToken:
            raise ValueError("it is damaged, or belongs to another trial") from None

    def has(self, name: str) -> bool:
        # NFS remembers that a name was missing, but checks a listing with the server.
        with suppress(FileNotFoundError):
            return any(path.name == name for path in self.path.iterdir())
        return False

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
