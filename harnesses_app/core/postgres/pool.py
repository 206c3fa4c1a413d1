"""A limited number of connections, which the threads of one process share.

psycopg's own pool connects in the background. With it, a request would wait for a timeout while the server is
down, and an error such as a wrong password would not reach the user. Here, the thread that asks connects.
"""

import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from harnesses_app.lib.fair_semaphore import FairSemaphore

WAIT_S = 30
# The start of a connection's `application_name`, which is the same for all the connections of one process.
PROCESS_PATTERN = "^tackroom-[0-9]+-[0-9a-f]{8}"
PROCESS_NAME = f"tackroom-{os.getpid()}-{secrets.token_hex(4)}"
_numbers = count(1)


class Connection(psycopg.Connection[Any]):
    # The first word of its `application_name`. No other connection has the same.
    name: str


@dataclass
class Use:
    """A thread's use of a connection."""

    connection: Connection
    thread: threading.Thread
    since: float


class Pool:
    """Opens up to `size` connections as they are needed. A thread waits when all of them are in use."""

    def __init__(self, parameters: dict[str, Any], size: int) -> None:
        self._parameters, self._size = parameters, size
        self._free_places = FairSemaphore(size)
        self._lock = threading.Lock()
        self._uses: dict[Connection, Use] = {}
        # When each idle connection was given back, oldest first.
        self._idle_since: dict[Connection, float] = {}

    def connect(self, **changes: Any) -> Connection:
        """Open a connection that does not count towards the pool's size."""
        name = f"{PROCESS_NAME}-{next(_numbers)}"
        parameters = self._parameters | changes
        parameters["application_name"] = f"{name} {parameters.get('application_name', '')}".strip()
        connection = Connection.connect(**parameters)
        connection.name = name
        return connection

    def take(self) -> Connection:
        if not self._free_places.acquire(WAIT_S):
            raise psycopg.OperationalError(
                f"all {self._size} connections of this process were in use for {WAIT_S} s. "
                "If this keeps happening, raise TACKROOM_DATABASE_CONNECTIONS"
            )
        try:
            connection = self._take_idle() or self.connect()
        except BaseException:
            self._free_places.release()
            raise
        with self._lock:
            self._uses[connection] = Use(connection, threading.current_thread(), time.monotonic())
        return connection

    def give_back(self, connection: Connection) -> None:
        if connection.pgconn.transaction_status != TransactionStatus.IDLE:
            self.discard(connection)
            return
        with self._lock:
            if self._uses.pop(connection, None):
                self._idle_since[connection] = time.monotonic()
                self._free_places.release()

    def discard(self, connection: Connection) -> None:
        with self._lock:
            connection.close()
            if self._uses.pop(connection, None):
                self._free_places.release()

    def uses(self) -> list[Use]:
        with self._lock:
            return list(self._uses.values())

    def close_idle(self, for_at_least_s: float = 0) -> None:
        with self._lock:
            for connection, since in list(self._idle_since.items()):
                if time.monotonic() - since >= for_at_least_s:
                    del self._idle_since[connection]
                    connection.close()

    def interrupt(self, connection: Connection) -> None:
        """Make the thread that waits on this connection get an error at once."""
        with self._lock, suppress(OSError, psycopg.OperationalError):
            borrowed = socket.socket(fileno=connection.fileno())
            try:
                borrowed.shutdown(socket.SHUT_RDWR)
            finally:
                # psycopg still owns the descriptor, and closes it.
                borrowed.detach()

    def _take_idle(self) -> Connection | None:
        """The newest, so that those which are not needed grow old and are closed."""
        with self._lock:
            while self._idle_since:
                connection, _ = self._idle_since.popitem()
                if _is_open(connection):
                    return connection
                connection.close()
        return None


def _is_open(connection: Connection) -> bool:
    """Read what has arrived, without waiting: a server that stops sends a message, and then hangs up."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return not connection.closed
