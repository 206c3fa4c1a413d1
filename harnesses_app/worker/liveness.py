"""Knowing at once that a lease's process has died, when it ran on this machine.

The holder keeps a file in the data folder locked. The system drops the lock however the process
ends, and unlike a process id, a lock is never reused by a stranger.
"""

from pathlib import Path

from django.conf import settings
from filelock import BaseFileLock, FileLock, Timeout


def hold(lease_id: str) -> BaseFileLock:
    """Lock the lease's file, to show other processes on this machine that its holder is alive."""
    _marker(lease_id).parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_marker(lease_id).with_suffix(".lock"), thread_local=False)
    lock.acquire()
    _marker(lease_id).touch()
    return lock


def release(lease_id: str, lock: BaseFileLock) -> None:
    """Release the lock that `hold` returned, and remove the lease's files."""
    _marker(lease_id).unlink(missing_ok=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)


def is_known_dead(lease_id: str) -> bool:
    """Whether the lease's holder ran on this machine and has died.

    For a holder on another machine this is False, and the lease has to expire.
    """
    if not _marker(lease_id).exists():
        return False
    lock = FileLock(_marker(lease_id).with_suffix(".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    release(lease_id, lock)
    return True


def _marker(lease_id: str) -> Path:
    return Path(settings.TACKROOM_HOME, "leases", lease_id)
