"""Ending the transactions of processes that are frozen or cut off, so that their locks hold up nobody.

While a process has had a connection in use for over a second, its watchdog sends a query every second. So a
process that holds a transaction open, and has sent nothing on any connection for FROZEN_S, is not merely busy.

PostgreSQL's own timeouts cannot do this. They would also end a transaction whose process is computing, and they
miss one whose process stopped halfway through a pipeline or a large reply.
"""

import logging
import threading
import time
from collections import Counter
from datetime import datetime

import psycopg
from psycopg.errors import ConnectionTimeout
from psycopg.pq import TransactionStatus

from harnesses_app.core.postgres.pool import PROCESS_NAME, PROCESS_PATTERN, Connection, Pool

logger = logging.getLogger(__name__)
CHECK_EVERY_S = 1
FROZEN_S = 6
# A statement is lost once the server has not been working on it for this many checks in a row.
LOST_AFTER_CHECKS = 12
ANSWER_S = 5
CONNECT_S = 15
IDLE_S = 30

# All of a process's transactions are ended together. Otherwise its next one would take the lock that was freed.
_END_FROZEN = """
    WITH ours AS MATERIALIZED (
        SELECT pid, state_change, wait_event_type, substring(application_name FROM %(pattern)s) AS process,
            xact_start IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory') AS has_locks
        FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND application_name ~ %(pattern)s
    ), frozen AS (
        SELECT process FROM ours GROUP BY process
        HAVING max(state_change) < now() - make_interval(secs => %(seconds)s)
            AND bool_or(has_locks AND wait_event_type = 'Client')
    )
    SELECT process, pg_terminate_backend(pid) FROM ours JOIN frozen USING (process) WHERE has_locks
"""
_OWN_CONNECTIONS = """
    SELECT split_part(application_name, ' ', 1), wait_event_type = 'Client', state_change
    FROM pg_stat_activity WHERE starts_with(application_name, %s)
"""
_END_CONNECTION = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE split_part(application_name, ' ', 1) = %s
"""


class Watchdog(threading.Thread):
    """Looks after one pool for as long as the process lives."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(name="watchdog", daemon=True)
        self._pool = pool
        self._connection: Connection | None = None
        # How many checks in a row found a statement unanswered, by its connection and the server's last change.
        self._unanswered: Counter[tuple[Connection, datetime | None]] = Counter()

    def run(self) -> None:
        while True:
            time.sleep(CHECK_EVERY_S)
            self._tidy_pool()
            if any(time.monotonic() - use.since >= CHECK_EVERY_S for use in self._pool.uses()):
                self._check()
            else:
                self._disconnect()

    def _tidy_pool(self) -> None:
        self._pool.close_idle(IDLE_S)
        for use in self._pool.uses():
            if not use.thread.is_alive():
                self._pool.discard(use.connection)

    def _check(self) -> None:
        try:
            self._connection = self._connection or self._pool.connect(
                autocommit=True, connect_timeout=CONNECT_S
            )
            deadline = threading.Timer(ANSWER_S, self._pool.interrupt, [self._connection])
            deadline.daemon = True
            deadline.start()
            try:
                _end_frozen_processes(self._connection)
                self._end_lost_statements(self._connection)
            finally:
                deadline.cancel()
        except ConnectionTimeout:
            # This process is cut off, so its threads would wait for ever.
            for connection in self._awaiting_answers():
                self._give_up(connection)
        except psycopg.Error as error:
            # An outage is reported by the threads whose work it stops.
            logger.debug("The watchdog's check failed: %s", error)
            self._disconnect()

    def _end_lost_statements(self, own: Connection) -> None:
        """If the network drops a single connection, its two ends wait for each other, with the locks held."""
        awaiting = self._awaiting_answers()
        rows = own.execute(_OWN_CONNECTIONS, [PROCESS_NAME]).fetchall() if awaiting else []
        on_server = {name: (awaits_client, changed_at) for name, awaits_client, changed_at in rows}
        earlier, self._unanswered = self._unanswered, Counter()
        # Behind a pooler that drops their names, connections cannot be told apart.
        if own.name not in on_server:
            return
        for connection in awaiting:
            awaits_client, changed_at = on_server.get(connection.name, (True, None))
            if not awaits_client:
                continue
            key = (connection, changed_at)
            self._unanswered[key] = earlier[key] + 1
            if self._unanswered[key] >= LOST_AFTER_CHECKS:
                own.execute(_END_CONNECTION, [connection.name])
                self._give_up(connection)

    def _awaiting_answers(self) -> list[Connection]:
        connections = (use.connection for use in self._pool.uses())
        return [each for each in connections if each.pgconn.transaction_status == TransactionStatus.ACTIVE]

    def _give_up(self, connection: Connection) -> None:
        # Whatever cut this one has probably cut the idle ones too.
        self._pool.close_idle()
        self._pool.interrupt(connection)

    def _disconnect(self) -> None:
        self._unanswered.clear()
        if self._connection:
            self._connection.close()
            self._connection = None


def _end_frozen_processes(own: Connection) -> None:
    rows = own.execute(_END_FROZEN, {"pattern": PROCESS_PATTERN, "seconds": FROZEN_S}).fetchall()
    for process in {process for process, _ in rows}:
        logger.warning("%s held locks and was silent for %d s, so they were freed", process, FROZEN_S)
