"""Working a run: claim trials in batches, run them on one event loop, store results in group commits."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from django.db import connection

from evals_app.models import Run
from evals_app.running.frozen_pack import FrozenPack
from evals_app.running.ledger import Exchange, Ledger, stops_fail_fast
from evals_app.running.results import Claim, Result
from evals_app.running.snapshot import RunOptions
from evals_app.running.trials import TrialRunner
from harnesses_app.database_thread import DatabaseThread
from harnesses_app.registry import Registry
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.shared_slots import SharedSlots

# Results wait at most this long for their commit, so that those finishing together share one.
COMMIT_EVERY_S = 0.05
# With nothing to store, the database is still asked this often whether the run was cancelled.
HEARTBEAT_S = 0.5


class Watcher(Protocol):
    def started(self) -> None:
        """The models are ready."""

    def stored(self, results: Sequence[Result]) -> None: ...


class _Nobody:
    def started(self) -> None:
        pass

    def stored(self, results: Sequence[Result]) -> None:
        pass


@dataclass
class Shift:
    """How long to work. A signal handler or another thread may set either flag."""

    is_interrupted: bool = False
    # Once this is set nothing more is started, and the trials in flight are finished.
    is_ending: bool = False


def work_run(run: Run, shift: Shift | None = None, watcher: Watcher | None = None) -> None:
    packs = {pack_run.pk: FrozenPack(pack_run) for pack_run in run.pack_runs.select_related("version")}
    options = RunOptions.model_validate(run.options)
    pool = Registry(run.org_id).pool(options.retries)
    with DatabaseThread() as database:
        if run.worked_by == Run.WorkedBy.WORKERS:
            # This thread has no more use for its connection, and a server has few to give.
            connection.close()
            pool.shared_slots = SharedSlots(database, run.org_id)
        asyncio.run(
            _Worker(run, packs, options, pool, database, shift or Shift(), watcher or _Nobody()).work()
        )


class _Worker:
    def __init__(
        self,
        run: Run,
        packs: dict[int, FrozenPack],
        options: RunOptions,
        pool: ClientPool,
        database: DatabaseThread,
        shift: Shift,
        watcher: Watcher,
    ) -> None:
        self._packs, self._options, self._pool = packs, options, pool
        self._database, self._shift, self._watcher = database, shift, watcher
        self._ledger = Ledger(run.pk)
        self._asks_agent = run.purpose != Run.Purpose.REGRADE
        self._runner = TrialRunner(packs, options, pool, self._may_start, pays_for_answers=self._asks_agent)
        # Claiming ahead keeps every slot busy while a commit is under way. It also keeps trials from other workers.
        self._ahead = options.concurrency * (2 if run.worked_by == Run.WorkedBy.CLI else 1)
        self._waiting: deque[Claim] = deque()
        self._running: set[asyncio.Task[None]] = set()
        self._finished: list[Result] = []
        self._is_stopping = False
        self._needs_exchange = asyncio.Event()

    async def work(self) -> None:
        await self._database(self._ledger.open)
        try:
            async with self._pool:
                try:
                    await self._until_done()
                finally:
                    await self._drop_trials_in_flight()
            if self._finished:
                await self._exchange(0)
        finally:
            await self._database.patiently(self._ledger.close)

    async def _until_done(self) -> None:
        await self._prepare_models()
        self._watcher.started()
        while not self._shift.is_interrupted:
            was_idle = not self._running and not (self._waiting and self._may_start())
            wanted = self._ahead - len(self._waiting) if self._may_start() else 0
            exchange = await self._exchange(wanted if 2 * wanted >= self._ahead else 0)
            if exchange.stop_reason in ("cancelled", "lost") or (was_idle and not exchange.claims):
                return
            self._is_stopping |= bool(exchange.stop_reason)
            self._waiting += exchange.claims
            self._fill_slots()
            await self._pause()

    async def _prepare_models(self) -> None:
        """A local model may take minutes to download, which is no trial's fault."""

        async def prepare() -> None:
            for frozen in self._packs.values():
                judges = frozen.snapshot.judges.values() if self._options.use_judge else ()
                for choice in [*([frozen.snapshot.model] if self._asks_agent else []), *judges]:
                    with suppress(ProviderError):  # Each trial reports it.
                        await self._pool.client(choice)

        task = asyncio.create_task(prepare())
        self._running.add(task)
        while not (await asyncio.wait([task], timeout=HEARTBEAT_S))[0]:
            if self._shift.is_interrupted or (await self._exchange(0)).stop_reason:
                return
        self._running.remove(task)
        task.result()

    async def _exchange(self, wanted: int) -> Exchange:
        results, self._finished = self._finished, []
        self._needs_exchange.clear()
        exchange = await self._database.patiently(self._ledger.exchange, results, wanted)
        self._watcher.stored(exchange.stored)
        return exchange

    async def _pause(self) -> None:
        """Until there is enough to store, or too little to do."""
        waited = 0.0
        while self._running and waited < HEARTBEAT_S and not self._shift.is_interrupted:
            with suppress(TimeoutError):
                async with asyncio.timeout(COMMIT_EVERY_S):
                    await self._needs_exchange.wait()
            if self._finished or self._needs_exchange.is_set():
                return
            waited += COMMIT_EVERY_S

    def _may_start(self) -> bool:
        return not self._is_stopping and not self._shift.is_ending

    def _fill_slots(self) -> None:
        for _ in range(min(self._options.concurrency - len(self._running), len(self._waiting))):
            self._running.add(asyncio.create_task(self._run_trials()))

    async def _run_trials(self) -> None:
        while self._waiting and self._may_start():
            if result := await self._runner.run(self._waiting.popleft()):
                self._finished.append(result)
                self._is_stopping |= self._options.fail_fast and stops_fail_fast(result)
            if len(self._waiting) == self._options.concurrency // 2:
                self._needs_exchange.set()
        self._running.discard(asyncio.current_task())
        if not self._running:
            self._needs_exchange.set()

    async def _drop_trials_in_flight(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
