"""Calling a model, with concurrency limits, retries and prices.

A refused key stops all calls to its endpoint.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Self

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import counted
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Wire
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES, stops_provider, wait_before_retry
from harnesses_app.runtime.providers.table import PROTOCOLS, Endpoint, Provider
from harnesses_app.runtime.usage import BilledUsage, Usage

if TYPE_CHECKING:
    import aiohttp

# Below this many tokens, an estimate from bytes is too rough to accuse a server of dropping text.
SMALLEST_CHECKED_PROMPT = 2000

SharedSlots = Callable[[str, int], AbstractAsyncContextManager[None]]


class Gate:
    """The concurrency limit of one endpoint, and the error that stopped calls to it, if any did."""

    def __init__(self, endpoint: Endpoint, shared_slots: SharedSlots | None) -> None:
        self.limit = endpoint.concurrency
        self.stopped_by: ProviderError | None = None
        self._slots = asyncio.Semaphore(self.limit or 1)
        # A local model belongs to one process, so there is nothing to share.
        self._shared = shared_slots if endpoint.url else None
        self._name = f"{endpoint.provider.name} {endpoint.url}"

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        if not self.limit:
            yield
            return
        shared_slot = self._shared(self._name, self.limit) if self._shared else nullcontext()
        async with self._slots, shared_slot:
            yield

    def stop(self, error: ProviderError) -> ProviderError:
        message = str(error)
        if error.wait_s:
            message += f" It asks for a wait of {error.wait_s:,.0f} s."
        self.stopped_by = ProviderError(error.code, message)
        return self.stopped_by


class ModelClient:
    def __init__(self, choice: ModelChoice, endpoint: Endpoint, wire: Wire, gate: Gate, retries: int) -> None:
        self.choice = choice
        self.endpoint = endpoint
        self.wire = wire
        self.gate = gate
        self._retries = retries

    async def complete(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Ask the model, retrying where that can help, and add the usage to `log`.

        Raises ProviderError once the retries are used up.
        """
        if missing := self.endpoint.missing_credentials:
            raise ProviderError("no_credentials", missing)
        reply = await self._send_until_answered(request, log)
        reply.usage = self.priced(reply.usage)
        log.usage += reply.usage
        self._warn_about_lost_prompt(request, reply.usage.all_input_tokens, log)
        return reply

    def priced(self, usage: Usage) -> Usage:
        price = self.choice.price
        # A gateway that does not know a model's price may report 0, so a known price comes before that.
        if isinstance(usage, BilledUsage) and (usage.cost_usd or not price):
            return usage
        was_counted = usage.all_input_tokens or usage.output_tokens
        return replace(usage, cost_usd=price.of(usage) if price and was_counted else None)

    async def _send_until_answered(self, request: ModelRequest, log: CallLog) -> ModelReply:
        attempt = 0
        while not self.gate.stopped_by:
            try:
                return await self.wire.send(request, log)
            except ProviderError as error:
                if stops_provider(error):
                    raise self.gate.stop(error) from None
                wait = wait_before_retry(error, attempt, self._retries, log)
                if wait is None:
                    tries = f" (after {counted(attempt + 1, 'try', 'tries')})" if attempt else ""
                    raise ProviderError(error.code, f"{error}{tries}") from None
                log.last_retry = str(error)
            await asyncio.sleep(wait)
            attempt += 1
        raise ProviderError(self.gate.stopped_by.code, str(self.gate.stopped_by))

    def _warn_about_lost_prompt(self, request: ModelRequest, reported: int, log: CallLog) -> None:
        estimate = (len(request.system_prompt) + sum(len(message.text) for message in request.messages)) // 4
        if estimate >= SMALLEST_CHECKED_PROMPT and 0 < reported < estimate / 2:
            log.warn(
                f"{self.choice.label} counted {reported:,} prompt tokens where about {estimate:,} were sent. "
                "The server may have cut the prompt: raise its context length."
            )


class ClientPool:
    """The model clients of one run or turn. Use it as an async context manager."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        retries: int = DEFAULT_RETRIES,
        complete: Callable[[ModelChoice], ModelChoice] = lambda choice: choice,
    ) -> None:
        """`complete` adds the price and context window to a model that is first named during a turn."""
        self.complete = complete
        # Set where other processes call the same providers.
        self.shared_slots: SharedSlots | None = None
        self.providers = providers
        self._retries = retries
        self._gates: dict[tuple[str, str], Gate] = {}
        self._clients: dict[str, ModelClient] = {}
        self._session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._session:
            await self._session.close()

    async def client(self, choice: ModelChoice) -> ModelClient:
        """Return the prepared client for a model, creating it on first use. Raises ProviderError."""
        key = choice.model_dump_json()
        if key not in self._clients:
            self._clients[key] = self._connect(choice)
        await self._clients[key].wire.prepare()
        return self._clients[key]

    def _connect(self, choice: ModelChoice) -> ModelClient:
        from harnesses_app.runtime.providers.transport import open_session

        try:
            endpoint = choice.endpoint(self.providers)
        except UserError as error:
            raise ProviderError("misconfigured", str(error)) from None
        self._session = self._session or open_session()
        wire_class = resolve_name(PROTOCOLS[endpoint.protocol])
        wire = wire_class(choice, endpoint, self._session)
        owner = choice.label if choice.external else choice.provider
        gate = self._gates.setdefault((owner, endpoint.url), Gate(endpoint, self.shared_slots))
        return ModelClient(choice, endpoint, wire, gate, self._retries)
