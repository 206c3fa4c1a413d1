"""Calling a model, with concurrency limits, retries and prices.

A refused key stops all calls to its endpoint.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, cast

from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Wire
from harnesses_app.runtime.providers.calls import send_until_answered
from harnesses_app.runtime.providers.choice import EmbeddingChoice, ModelChoice
from harnesses_app.runtime.providers.outage import Call
from harnesses_app.runtime.providers.prices import priced
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES
from harnesses_app.runtime.providers.table import PROTOCOLS, Endpoint, Provider
from harnesses_app.runtime.providers.throttle import SharedSlots, Throttle
from harnesses_app.runtime.usage import Usage

if TYPE_CHECKING:
    import aiohttp

    from harnesses_app.runtime.providers.embeddings import EmbeddingClient

# Below this many tokens, an estimate from bytes is too rough to accuse a server of dropping text.
SMALLEST_CHECKED_PROMPT = 2000


class Closable(Protocol):
    async def aclose(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)


class ModelClient:
    def __init__(
        self, choice: ModelChoice, endpoint: Endpoint, wire: Wire, throttle: Throttle, retries: int
    ) -> None:
        self.choice = choice
        self.endpoint = endpoint
        self.wire = wire
        self.throttle = throttle
        self._retries = retries

    async def complete(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Ask the model, retrying where that can help, and add the usage to `log`.

        Raises ProviderError once the retries are used up.
        """
        if missing := self.endpoint.missing_credentials:
            raise ProviderError("no_credentials", missing)
        send = partial(self.wire.send, request, log)
        reply = await send_until_answered(self.throttle, self._call(request), send, self._retries, log)
        # A user's own agent may call several models, with prompts of its own, so its wire prices each call.
        if not self.choice.external:
            reply.usage = self.priced(reply.usage)
            self._warn_about_lost_prompt(request, reply.usage.all_input_tokens, log)
        log.usage += reply.usage
        return reply

    def priced(self, usage: Usage) -> Usage:
        return priced(usage, self.choice.price)

    def _call(self, request: ModelRequest) -> Call:
        kind = (self.choice.label, request.reply_schema is not None)
        texts = [message.text for message in request.messages[:1] + request.messages[-1:]]
        return Call(content=hash((*kind, request.system_prompt, *texts)), kind=hash(kind))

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
        # How long to wait for a provider that has stopped answering. Only runs do.
        self.patience_s = 0.0
        self.providers = providers
        self._retries = retries
        self._throttles: dict[tuple[str, str], Throttle] = {}
        self._clients: dict[str, ModelClient] = {}
        self._embedding_clients: dict[str, EmbeddingClient] = {}
        self._session: aiohttp.ClientSession | None = None
        self._resources: dict[type[Any], Closable] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for resource in self._resources.values():
            await resource.aclose()
        if self._session:
            await self._session.close()

    def resource(self, kind: type[Resource]) -> Resource:
        """The one object of this class that the pool's users share. It is closed with the pool."""
        if kind not in self._resources:
            self._resources[kind] = kind()
        return cast(Resource, self._resources[kind])

    @property
    def throttles(self) -> list[Throttle]:
        """One for each provider that has been opened."""
        return list(self._throttles.values())

    async def client(self, choice: ModelChoice) -> ModelClient:
        """Return the prepared client for a model, creating it on first use. Raises ProviderError."""
        # Trials ask with the very object that made the client, which spares writing it out as a key.
        client = next((each for each in self._clients.values() if each.choice is choice), None)
        if client is None:
            key = choice.model_dump_json()
            if key not in self._clients:
                self._clients[key] = self._connect(choice)
            client = self._clients[key]
        await client.wire.prepare()
        return client

    async def embedding_client(self, choice: EmbeddingChoice) -> "EmbeddingClient":
        """As `client`, for an embedding model. It shares its provider's throttle with the other models."""
        from harnesses_app.runtime.providers.embeddings import EmbeddingClient

        key = choice.model_dump_json()
        if key not in self._embedding_clients:
            self._embedding_clients[key] = EmbeddingClient(choice, *self._open(choice), self._retries)
        await self._embedding_clients[key].wire.prepare()
        return self._embedding_clients[key]

    def _connect(self, choice: ModelChoice) -> ModelClient:
        endpoint, session, throttle = self._open(choice)
        wire_class = resolve_name(PROTOCOLS[endpoint.protocol])
        wire = wire_class(choice, endpoint, session)
        return ModelClient(choice, endpoint, wire, throttle, self._retries)

    def _open(self, choice: ModelChoice) -> tuple[Endpoint, "aiohttp.ClientSession", Throttle]:
        from harnesses_app.runtime.providers.transport import open_session

        try:
            endpoint = choice.endpoint(self.providers)
        except UserError as error:
            raise ProviderError("misconfigured", str(error)) from None
        self._session = self._session or open_session()
        owner = choice.label if choice.external else choice.provider
        throttle = Throttle(endpoint, self.shared_slots, self.patience_s)
        throttle = self._throttles.setdefault((owner, endpoint.url), throttle)
        return endpoint, self._session, throttle
