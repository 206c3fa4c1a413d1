"""Failures of the disk or the database. They are the operator's to fix, so they get a sentence and no traceback."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path

from django.db import DatabaseError, InterfaceError, OperationalError, connection

# For callers, who need not know the server's paths and addresses.
UNAVAILABLE = (
    "The database is not available, or the server's disk is full. Try again later. "
    "The server's log has the cause."
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NEARLY_FULL_BYTES = 2**20


def is_outage(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        # The latter is what tempfile says when it cannot write its four test bytes anywhere.
        return error.errno in _NO_ROOM or "No usable temporary directory" in str(error)
    # A damaged SQLite file raises the base class. Its other subclasses mean a fault of ours.
    return isinstance(error, OperationalError | InterfaceError) or type(error) is DatabaseError


def describe_outage(error: BaseException) -> str:
    if isinstance(error, OSError):
        what = error.filename or "a file or the output"
        return f"{what} could not be written: {error.strerror}. Free some space on its disk."
    said = f"the database failed: {' '.join(str(error).split()).rstrip('.?')}."
    if connection.vendor != "sqlite":
        return f"{said} Check the server that TACKROOM_DATABASE_URL names."
    path = Path(connection.settings_dict["NAME"])
    # SQLite calls it an I/O error when there is no room even to open the file.
    with suppress(OSError):
        if "disk is full" in said or shutil.disk_usage(path.parent).free < _NEARLY_FULL_BYTES:
            return f"{said} The disk that holds {path} is full. Free some space on it."
    return f"{said} Check {path}, and that its disk has room."
