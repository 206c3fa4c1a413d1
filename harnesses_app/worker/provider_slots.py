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


@transaction.atomic
def _take(key: str) -> int:
    if connection.vendor == "postgresql":
        # Otherwise a lower number could become visible after a higher one had counted those ahead of it.
        connection.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(key.encode())])
    ProviderTicket.objects.filter(key=key, expires_at__lt=Now()).delete()
    return ProviderTicket.objects.create(key=key, expires_at=in_seconds(TICKET_S)).pk


def _extend(ticket: int) -> None:
    ProviderTicket.objects.filter(pk=ticket).update(expires_at=in_seconds(TICKET_S))


def _ahead(key: str, ticket: int) -> int:
    return ProviderTicket.objects.filter(key=key, pk__lt=ticket, expires_at__gte=Now()).count()
