"""The class that Django loads for this backend."""

import threading
from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base

from harnesses_app.core.postgres.pool import Pool
from harnesses_app.core.postgres.watchdog import Watchdog

# A process has one pool. Only tests, which also open a database of their own, have more.
_pools: dict[str, Pool] = {}
_pools_lock = threading.Lock()


def _pool_for(parameters: dict[str, Any]) -> Pool:
    key = repr([parameters.get(name) for name in ("host", "port", "dbname", "user")])
    with _pools_lock:
        if key not in _pools:
            # The last connection is the watchdog's, so that it never waits for one.
            _pools[key] = Pool(parameters, settings.TACKROOM_DATABASE_CONNECTIONS - 1)
            Watchdog(_pools[key]).start()
        return _pools[key]


class DatabaseWrapper(base.DatabaseWrapper):
    """Takes its connection from the process's pool, and gives it back when Django closes it."""

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._source = _pool_for(conn_params)
        self._server_cursors: list[Any] = []
        return self._source.take()

    def create_cursor(self, name: str | None = None) -> Any:
        cursor = super().create_cursor(name)
        if name:
            self._server_cursors = [each for each in self._server_cursors if not each.closed]
            self._server_cursors.append(cursor)
        return cursor

    def _close(self) -> None:
        # A transaction or a cursor that was left open must not reach the next thread.
        if self.in_atomic_block or not all(cursor.closed for cursor in self._server_cursors):
            self._source.discard(self.connection)
        else:
            self._source.give_back(self.connection)

    def close_pool(self) -> None:
        """Django calls this before it drops a test database."""
        for pool in list(_pools.values()):
            pool.close_idle()
