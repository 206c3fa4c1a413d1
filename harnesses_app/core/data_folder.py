"""The data folder and the database, made ready on first use."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from django.apps import apps
from django.conf import settings
from django.db import DatabaseError, connection
from filelock import FileLock

from harnesses_app.lib.errors import UserError

MIGRATION_LOCK_ID = 0x7461636B


def make_ignored_folder(folder: Path, mode: int = 0o777) -> None:
    """A folder that git leaves alone. One that already holds other things is not hidden."""
    folder.mkdir(mode=mode, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        write_whole(folder / ".gitignore", b"*\n")


def write_whole(path: Path, content: bytes, mode: str = "wb") -> None:
    """A file that the disk has no room for is removed, since its start could be taken for all of it."""
    file = path.open(mode)
    try:
        with file:
            file.write(content)
    except OSError as error:
        if path.is_file() and not path.is_symlink():
            path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None


def prepare_home() -> None:
    try:
        make_ignored_folder(settings.TACKROOM_HOME, 0o700)
    except OSError as error:
        where = f"The data folder {settings.TACKROOM_HOME} cannot be used: {error.strerror}"
        raise UserError(f"{where}. Set TACKROOM_HOME to a folder that you can write to.") from None


def database_exists() -> bool:
    return connection.vendor != "sqlite" or Path(connection.settings_dict["NAME"]).exists()


def prepare_database() -> None:
    prepare_home()
    if database_exists() and _applied_migrations() == _shipped_migrations():
        return
    with _migration_lock():
        applied, shipped = _applied_migrations(), _shipped_migrations()
        if any(app in {label for label, _ in shipped} for app, _ in applied - shipped):
            raise UserError(
                "The database was written by a newer release of Tackroom. Upgrade this one to use it."
            )
        if shipped - applied:
            _migrate(is_new=not applied)


def _migrate(*, is_new: bool) -> None:
    from django.core.management import call_command

    if connection.vendor == "sqlite":
        # Readers and the writer then never block each other. The file remembers the setting.
        connection.cursor().execute("PRAGMA journal_mode=WAL")
        if not is_new:
            stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
            copy_database(settings.TACKROOM_HOME / f"before-upgrade-{stamp}.sqlite3")
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def copy_database(path: Path) -> None:
    """SQLite as of one commit, without holding up its writers. The file appears whole or not at all."""
    # A source that cannot be read fails here, and so is not blamed on the copy.
    _applied_migrations()
    with TemporaryDirectory(prefix=".copying-", dir=path.parent) as scratch:
        (draft := Path(scratch, path.name)).touch(0o600)
        try:
            with closing(sqlite3.connect(draft)) as copy:
                connection.connection.backup(copy)
                (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            raise OSError(errno.ENOSPC, str(error), str(path)) from None
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        if verdict != "ok":
            raise DatabaseError(f"it is damaged ({verdict}), so no copy was kept")
        draft.replace(path)


def _shipped_migrations() -> set[tuple[str, str]]:
    """By file name, because importing them all would slow down every command."""
    return {
        (app.label, path.stem)
        for app in apps.get_app_configs()
        for path in Path(app.path, "migrations").glob("[0-9]*.py")
    }


def _applied_migrations() -> set[tuple[str, str]]:
    with connection.cursor() as cursor:
        if "django_migrations" not in connection.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.TACKROOM_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK_ID])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK_ID])
