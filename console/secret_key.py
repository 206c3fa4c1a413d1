import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkstemp


@cache
def secret_key(home: Path) -> str:
    """The key in the data folder, made on first use and readable by its owner alone."""
    path = home / "secret_key"
    if not path.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = mkstemp(dir=home)
        with os.fdopen(descriptor, "w") as file:
            file.write(secrets.token_urlsafe(48))
        # A link appears whole or not at all, so processes that start together agree on one key.
        with suppress(FileExistsError):
            os.link(draft, path)
        Path(draft).unlink()
    return path.read_text().strip()
