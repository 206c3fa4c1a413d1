"""Sharing what a process learns about its providers with the other workers, and with people who watch the run."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from django.db import DatabaseError, InterfaceError
from django.db.models.functions import Now

from evals_app.models import ProviderNotice, Run
from harnesses_app.lib.ids import new_id
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.throttle import News
from harnesses_app.worker.database_thread import DatabaseThread

SHARE_EVERY_S = 0.25
NOTICE_S = 5
# Each provider's news, by its throttle's key.
AllNews = dict[str, News]


class ProviderNotices:
    """One process's notices about the runs that it works together. Each write is one statement, so no lock is held."""

    def __init__(self, runs: Sequence[Run], pool: ClientPool, database: DatabaseThread) -> None:
        self._runs, self._pool, self._database = runs, pool, database
        self._process = new_id("process")
        self._has_written = False

    async def share(self, show_reason: Callable[[str | None], None]) -> None:
        """Goes on until it is cancelled. While the database is away, this process paces itself alone."""
        try:
            while True:
                await asyncio.sleep(SHARE_EVERY_S)
                throttles = self._pool.throttles
                reason = next(filter(None, (each.waiting_reason for each in throttles)), None)
                show_reason(reason)
                own = {each.key: news for each in throttles if (news := each.news())}
                others = await self._database(self._exchange, own, reason)
                for each in throttles:
                    each.hear(
                        {process: news[each.key] for process, news in others.items() if each.key in news}
                    )
        finally:
            show_reason(None)
            if self._has_written:
                await self._database(self._withdraw)

    def _exchange(self, own: AllNews, reason: str | None) -> dict[str, AllNews]:
        """Store this process's news, and return that of the others, by process."""
        with suppress(DatabaseError, InterfaceError):
            if own or reason or self._has_written:
                self._write(own, reason or "")
            others = ProviderNotice.objects.filter(expires_at__gte=Now(), run__org=self._runs[0].org_id)
            return dict(others.exclude(process=self._process).values_list("process", "news"))
        return {}

    def _write(self, news: AllNews, reason: str) -> None:
        self._has_written = True
        fields = {"news": news, "waiting_reason": reason, "expires_at": in_seconds(NOTICE_S)}
        if ProviderNotice.objects.filter(process=self._process).update(**fields):
            return
        for run in self._runs:
            ProviderNotice.objects.create(process=self._process, run=run, **fields)

    def _withdraw(self) -> None:
        with suppress(DatabaseError, InterfaceError):
            ProviderNotice.objects.filter(process=self._process).delete()
            # Those of processes that died.
            ProviderNotice.objects.filter(expires_at__lt=Now()).delete()
