"""The `.env` file. Real variables win over it."""

import io
import os
from pathlib import Path

from harnesses_app.lib.environment import hidden_by_shell
from harnesses_app.lib.errors import UserError


def project_root() -> Path:
    """The git root, else the working directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def load_env_file() -> None:
    shell = dict(os.environ)
    hidden_by_shell.clear()
    for path in dict.fromkeys([Path.cwd() / ".env", project_root() / ".env"]):
        if not path.is_file():
            continue
        from dotenv import dotenv_values

        from harnesses_app.lib.decoding import decode_text

        try:
            text = decode_text(path.read_bytes()).text
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise UserError(f"{path} {error}. Save it as UTF-8 text.") from None
        for name, value in dotenv_values(stream=io.StringIO(text)).items():
            if value is None:
                continue
            if value.strip() and shell.get(name, value).strip() != value.strip():
                hidden_by_shell.add(name)
            os.environ.setdefault(name, value)
