"""Working a run: claim trials in batches, run them on one event loop, store results in group commits."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from evals_app.models import Run
from evals_app.runs.endpoints import record_endpoints
from evals_app.runs.frozen import read_frozen_pack, read_servers
from evals_app.runs.leases import ABRUPT, Exchange, LeaseGroup
from evals_app.runs.provider_notices import ProviderNotices
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Claim, Result
from evals_app.trials.runner import TrialRunner
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.connections import release_connection
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.throttle import RUN_PATIENCE_S
from harnesses_app.worker.database_thread import DatabaseThread
from harnesses_app.worker.provider_slots import SharedSlots

# Results wait at most this long for their commit, so that those finishing together share one.
COMMIT_EVERY_S = 0.05
# With nothing to store, the database is still asked this often whether the run was cancelled.
HEARTBEAT_S = 0.5


class Watcher(Protocol):
    """Hears how a run is getting on, in order to show its progress."""

    def started(self) -> None:
        """The models are ready."""

    def stored(self, results: Sequence[Result]) -> None: ...

    def waiting(self, reason: str | None) -> None:
        """Why a provider is holding calls back, or None if none is. It is called several times a second."""


class _NoWatcher:
    def started(self) -> None:
        pass

    def stored(self, results: Sequence[Result]) -> None:
        pass

    def waiting(self, reason: str | None) -> None:
        pass


@dataclass
class StopFlags:
    """How a signal handler or another thread tells the work to stop."""

    # The trials in flight are dropped and handed back.
    is_interrupted: bool = False
    # Nothing more is started, and the trials in flight are finished.
    is_draining: bool = False


# Adds trials to growing runs, or ends them, in the light of what has been stored. It must be safe to repeat.
Grow = Callable[[], object]


def work_runs(
    runs: Sequence[Run],
    stop: StopFlags | None = None,
    watcher: Watcher | None = None,
    grow: Grow | None = None,
) -> None:
    """Work one run, or the runs of one round of a study, which share their concurrency, retries and limits."""
    with DatabaseThread() as database:
        executor = _Executor(runs, database, stop or StopFlags(), watcher or _NoWatcher(), grow)
        release_connection()
        asyncio.run(executor.work())


def _runnable_packs(run: Run) -> dict[int, FrozenPack]:
    packs = {}
    for pack_run in run.pack_runs.select_related("version"):
        packs[pack_run.pk] = read_frozen_pack(pack_run, run.options)
        packs[pack_run.pk].servers = read_servers(pack_run)
        floor = pack_run.floor
        if floor and floor.is_whole_pack:
            packs[pack_run.pk].failures_left = floor.failures_left
    return packs


class _Executor:
    def __init__(
        self,
        runs: Sequence[Run],
        database: DatabaseThread,
        stop: StopFlags,
        watcher: Watcher,
        grow: Grow | None,
    ) -> None:
        self._database, self._stop, self._watcher, self._grow = database, stop, watcher, grow
        self._options = options = RunOptions.model_validate(runs[0].options)
        self._pool = Registry(runs[0].org_id).pool(options.retries)
        self._pool.patience_s = RUN_PATIENCE_S
        is_shared = runs[0].worked_by == Run.WorkedBy.WORKERS
        self._pool.shared_slots = SharedSlots(database, runs[0].org_id) if is_shared else None
        self._notices = ProviderNotices(runs, self._pool, database)
        # Each pack run's runner.
        self._runners: dict[int, TrialRunner] = {}
        run_ids: dict[int, str] = {}
        for run in runs:
            packs = _runnable_packs(run)
            record_endpoints(run, packs, self._pool.providers)
            runner = TrialRunner(
                packs,
                self._pool,
                may_start=self._may_start,
                is_regrade=run.only_grades,
                judges_failures=not run.is_health_check,
            )
            self._runners |= dict.fromkeys(packs, runner)
            run_ids |= dict.fromkeys(packs, run.pk)
        self._leases = LeaseGroup(run_ids)
        # Claiming ahead keeps every slot busy while a commit is under way. It also keeps trials from other workers.
        self._ahead = options.concurrency * (1 if is_shared else 2)
        self._waiting: deque[Claim] = deque()
        self._running: set[asyncio.Task[None]] = set()
        self._finished: list[Result] = []
        self._spent_usd = 0.0
        self._is_stopping = False
        self._needs_exchange = asyncio.Event()

    async def work(self) -> None:
        try:
            await self._database(self._leases.open)
            async with self._pool:
                sharing = asyncio.create_task(self._notices.share(self._watcher.waiting))
                try:
                    await self._until_done()
                finally:
                    await self._drop_trials_in_flight()
                    sharing.cancel()
                    with suppress(asyncio.CancelledError):
                        await sharing
            if self._finished:
                await self._exchange(0)
        finally:
            await self._database.retry_on_outage(self._leases.close)

    async def _until_done(self) -> None:
        await self._prepare_models()
        self._watcher.started()
        while not self._stop.is_interrupted:
            was_idle = not self._running and not (self._waiting and self._may_start())
            if self._grow:
                # Between storing and claiming, so that nothing is started that the results have made needless.
                if self._finished:
                    await self._exchange(0)
                await self._database.retry_on_outage(self._grow)
            exchange = await self._exchange(self._claims_wanted(), stores=not self._grow)
            if exchange.stop_reason in ABRUPT or (was_idle and not exchange.claims):
                return
            self._is_stopping |= bool(exchange.stop_reason)
            self._waiting += exchange.claims
            self._fill_slots()
            await self._pause()
            self._raise_fault_of_slot()

    def _raise_fault_of_slot(self) -> None:
        """A slot leaves `_running` as it ends, unless it raised. The run would then wait for it for ever."""
        for task in self._running:
            if task.done():
                task.result()

    def _claims_wanted(self) -> int:
        """Trials are claimed in batches: none until half of those in hand have been started."""
        room = self._ahead - len(self._waiting)
        return room if self._may_start() and 2 * room >= self._ahead else 0

    async def _prepare_models(self) -> None:
        """Open each model before any trial's time starts, since a local model may take minutes to download."""

        async def prepare() -> None:
            for choice in (choice for runner in set(self._runners.values()) for choice in runner.models):
                with suppress(ProviderError):  # Each trial reports it.
                    await self._pool.client(choice)
            for runner in set(self._runners.values()):
                for embedding_model in runner.embedding_models:
                    with suppress(ProviderError):
                        await self._pool.embedding_client(embedding_model)

        task = asyncio.create_task(prepare())
        try:
            while not (await asyncio.wait([task], timeout=HEARTBEAT_S))[0]:
                if self._stop.is_interrupted or (await self._exchange(0)).stop_reason:
                    return
            task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _exchange(self, wanted: int, *, stores: bool = True) -> Exchange:
        results: list[Result] = []
        if stores:
            results, self._finished = self._finished, []
        self._needs_exchange.clear()
        exchange = await self._database.retry_on_outage(self._leases.exchange, results, wanted)
        self._watcher.stored(exchange.stored)
        if exchange.lost_trials:
            self._waiting = deque(claim for claim in self._waiting if claim.trial not in exchange.lost_trials)
        return exchange

    async def _pause(self) -> None:
        """Wait until there are results to store, more trials are needed, or the lease is due to be renewed."""
        waited = 0.0
        while self._running and waited < HEARTBEAT_S and not self._stop.is_interrupted:
            with suppress(TimeoutError):
                async with asyncio.timeout(COMMIT_EVERY_S):
                    await self._needs_exchange.wait()
            if self._finished or self._needs_exchange.is_set():
                return
            waited += COMMIT_EVERY_S

    def _may_start(self) -> bool:
        return not self._is_stopping and not self._stop.is_draining

    def _fill_slots(self) -> None:
        for _ in range(min(self._options.concurrency - len(self._running), len(self._waiting))):
            self._running.add(asyncio.create_task(self._run_trials()))

    async def _run_trials(self) -> None:
        while self._waiting and self._may_start():
            claim = self._waiting.popleft()
            if result := await self._runners[claim.pack_run].run(claim):
                self._finished.append(result)
                self._stop_early_if_due(result)
            if len(self._waiting) == self._options.concurrency // 2:
                self._needs_exchange.set()
        self._running.discard(asyncio.current_task())
        if not self._running:
            self._needs_exchange.set()

    def _stop_early_if_due(self, result: Result) -> None:
        """The next commit would stop the run too, but by then more trials would have started."""
        if limit := self._options.max_cost:
            self._spent_usd += result.cost(if_unknown=limit)
            self._is_stopping |= self._spent_usd >= limit
        self._is_stopping |= self._options.fail_fast and result.stops_fail_fast

    async def _drop_trials_in_flight(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
