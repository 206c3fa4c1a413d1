"""Django settings, from environment variables. Importing this module creates nothing on disk."""

from pathlib import Path
from typing import Any

from django.utils.functional import lazy

from console.dotenv import project_root
from console.secret_key import secret_key
from harnesses_app.runtime.environment import variable
from harnesses_app.runtime.errors import UserError

TACKROOM_HOME = Path(variable("TACKROOM_HOME") or project_root() / ".tackroom").expanduser().resolve()
DEFAULT_ORGANISATION_ID = "org_00000000000000000000000000000001"

SECRET_KEY = variable("TACKROOM_SECRET_KEY") or lazy(secret_key, str)(TACKROOM_HOME)
DEBUG = False


def _database(url: str | None) -> dict[str, Any]:
    database: dict[str, Any] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": TACKROOM_HOME / "tackroom.sqlite3",
    }
    if url:
        import dj_database_url

        try:
            database = dict(dj_database_url.parse(url))
        except ValueError:
            database = {"ENGINE": ""}
    if database["ENGINE"].endswith("sqlite3"):
        # Writers queue for the lock when a transaction begins, and so never fail halfway through.
        pragmas = "PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=67108864"
        return database | {
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        }
    if not database["ENGINE"].endswith("postgresql"):
        raise UserError("TACKROOM_DATABASE_URL must look like postgres://user:password@host:5432/name.")
    return database | {"OPTIONS": {"connect_timeout": 10} | database.get("OPTIONS", {})}


DATABASES = {"default": _database(variable("TACKROOM_DATABASE_URL"))}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.contenttypes",
    "django.contrib.auth",
    "console.accounts",
    "harnesses_app",
    "evals_app",
]

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
