"""Giving a thread's database connection back, so that other threads can use it."""

from django.db import connection


def release_connection() -> None:
    """Call this before a thread waits for anything but the database. Its next query takes a connection again.

    SQLite has no limit on connections, and opening one is slow, so there the thread keeps its own.
    """
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()
