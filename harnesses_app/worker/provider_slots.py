"""A provider's concurrency limit across all workers: a queue of tickets in the database.

First come, first served, so that a long run cannot keep a chat turn waiting for ever.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from django.db import connection, transaction
from django.db.models.functions import Now

from harnesses_app.models import ProviderTicket
from harnesses_app.models.base import in_seconds
from harnesses_app.worker.database_thread import DatabaseThread

TICKET_S = 20
POLL_S = 0.05
# Without the lock, a lower number could become visible after a higher one had counted those ahead of it.
# This is one statement, so that a process that freezes cannot keep the lock.
_TAKE_ON_POSTGRES = """
    WITH locked AS MATERIALIZED (SELECT pg_advisory_xact_lock(%(lock)s)), lapsed AS (
        DELETE FROM harnesses_app_providerticket WHERE id IN (
            SELECT id FROM harnesses_app_providerticket
            WHERE key = %(key)s AND expires_at < now() FOR UPDATE SKIP LOCKED
        )
    )
    INSERT INTO harnesses_app_providerticket (key, expires_at)
    SELECT %(key)s, clock_timestamp() + make_interval(secs => %(seconds)s) FROM locked RETURNING id
"""


class SharedSlots:
    """Makes a model call wait until fewer than `limit` calls to its endpoint are ahead of it."""

    def __init__(self, database: DatabaseThread, org_id: str) -> None:
        self._database, self._org_id = database, org_id

    @asynccontextmanager
    async def __call__(self, endpoint: str, limit: int) -> AsyncIterator[None]:
        key = f"{self._org_id}:{zlib.crc32(endpoint.encode())}"
        taking = asyncio.ensure_future(self._database.retry_on_outage(_take, key))
        renewing = None
        try:
            ticket = await asyncio.shield(taking)
            renewing = asyncio.create_task(self._renew(ticket))
            while await self._database.retry_on_outage(_ahead, key, ticket) >= limit:  # noqa: ASYNC110
                await asyncio.sleep(POLL_S)
            yield
        finally:
            if renewing:
                renewing.cancel()
            # A ticket that cannot be given back lapses.
            with suppress(Exception):
                await self._database(ProviderTicket.objects.filter(pk=await taking).delete)

    async def _renew(self, ticket: int) -> None:
        while True:
            await asyncio.sleep(TICKET_S / 4)
            await self._database.retry_on_outage(_extend, ticket)


def _take(key: str) -> int:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                _TAKE_ON_POSTGRES, {"lock": zlib.crc32(key.encode()), "key": key, "seconds": TICKET_S}
            )
            return int(cursor.fetchone()[0])
    with transaction.atomic():
        ProviderTicket.objects.filter(key=key, expires_at__lt=Now()).delete()
        return ProviderTicket.objects.create(key=key, expires_at=in_seconds(TICKET_S)).pk


def _extend(ticket: int) -> None:
    ProviderTicket.objects.filter(pk=ticket).update(expires_at=in_seconds(TICKET_S))


def _ahead(key: str, ticket: int) -> int:
    return ProviderTicket.objects.filter(key=key, pk__lt=ticket, expires_at__gte=Now()).count()
