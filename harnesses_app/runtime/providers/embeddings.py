"""Turning texts into vectors, with the retries, pacing and prices that other model calls have."""

import asyncio
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.calls import send_until_answered
from harnesses_app.runtime.providers.choice import EmbeddingChoice
from harnesses_app.runtime.providers.outage import Call
from harnesses_app.runtime.providers.prices import priced
from harnesses_app.runtime.providers.table import EMBEDDING_PROTOCOLS, Endpoint
from harnesses_app.runtime.providers.throttle import Throttle
from harnesses_app.runtime.usage import Usage

if TYPE_CHECKING:
    import aiohttp

# The smallest windows in common use hold 128 tokens. A text under these sizes is taken to fit in any.
SHORT_TEXT_BYTES = 300
SHORT_TEXT_TOKENS = 100
# It is added to a text to find out whether a server reads the text's end.
EXTRA_ENDING = "\n\nPurple giraffes juggle 17 teapots."
# This many numbers take 128 MB, and are the vectors of about 20,000 texts.
MOST_KEPT_NUMBERS = 32_000_000

# A vector of length 1.
UnitVector = Sequence[float]


@dataclass(frozen=True, slots=True)
class Embedding:
    """A model's reply for one text."""

    vector: list[float]
    usage: Usage


class EmbeddingWire(Protocol):
    """The code that gets vectors from one model."""

    async def prepare(self) -> None:
        """Do any slow set-up, such as loading weights, so that it does not count against a trial's time."""

    async def send(self, text: str) -> Embedding:
        """Send the text once, with no retry. Raises ProviderError."""


class EmbeddingClient:
    """One embedding model, as all the trials of a run share it. Its methods raise ProviderError."""

    def __init__(
        self,
        choice: EmbeddingChoice,
        endpoint: Endpoint,
        session: "aiohttp.ClientSession",
        throttle: Throttle,
        retries: int,
    ) -> None:
        if endpoint.protocol not in EMBEDDING_PROTOCOLS:
            raise ProviderError("misconfigured", f"the provider {choice.provider} has no embeddings")
        wire_class = resolve_name(EMBEDDING_PROTOCOLS[endpoint.protocol])
        self.wire: EmbeddingWire = wire_class(choice, endpoint, session)
        self.throttle = throttle
        self._choice, self._endpoint, self._retries = choice, endpoint, retries
        self._kept: dict[str, UnitVector] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def embed(self, text: str, log: CallLog) -> UnitVector:
        """Return the vector of the whole text, and add the usage to `log`."""
        embedding = await self._ask(text, log)
        vector = self._unit_vector(embedding.vector)
        if await self._was_cut(text, embedding, log):
            raise ProviderError("context_too_large", f"{self._choice.label} read only a part of it")
        return vector

    async def embed_once(self, text: str, log: CallLog) -> UnitVector:
        """As `embed`, for a text that many trials need. The first to ask pays, and a failure is not kept."""
        lock = self._locks.setdefault(text, asyncio.Lock())
        # The trial that holds the lock may be waiting out a rate limit, which uses up nobody's time.
        with log.waiting(stops_clock=True):
            await lock.acquire()
        try:
            if text in self._kept:
                return self._kept[text]
            vector = await self.embed(text, log)
            if len(self._kept) * len(vector) < MOST_KEPT_NUMBERS:
                self._kept[text] = vector
            return vector
        finally:
            lock.release()

    async def _ask(self, text: str, log: CallLog) -> Embedding:
        if missing := self._endpoint.missing_credentials:
            raise ProviderError("no_credentials", missing)
        kind = (self._choice.label, "embedding")
        call = Call(content=hash((*kind, text)), kind=hash(kind))
        send = partial(self.wire.send, text)
        embedding = await send_until_answered(self.throttle, call, send, self._retries, log)
        log.usage += priced(embedding.usage, self._choice.price)
        return embedding

    def _unit_vector(self, vector: list[float]) -> UnitVector:
        length = math.hypot(*vector)
        if not math.isfinite(length):
            raise ProviderError("bad_vector", f"{self._choice.label} gave a vector with NaN or infinity")
        if not length:
            raise ProviderError(
                "bad_vector", f"{self._choice.label} gave a vector that is empty or all zeros"
            )
        return array("f", [number / length for number in vector])

    async def _was_cut(self, text: str, embedding: Embedding, log: CallLog) -> bool:
        """Whether a server left out a part of the text, as some do without saying so."""
        # These two refuse a text that is too long.
        if self._endpoint.protocol == "local" or self._endpoint.is_openai_itself:
            return False
        tokens, window = embedding.usage.all_input_tokens, self._choice.context_window
        if window and tokens >= window:
            return True
        if tokens < SHORT_TEXT_TOKENS and len(text.encode(errors="replace")) < SHORT_TEXT_BYTES:
            return False
        try:
            longer = await self._ask(text + EXTRA_ENDING, log)
        except ProviderError as error:
            # A server that refuses a text for its length does not cut texts.
            if error.code == "context_too_large":
                return False
            raise
        has_same_count = tokens >= SHORT_TEXT_TOKENS and longer.usage.all_input_tokens == tokens
        return has_same_count or longer.vector == embedding.vector
