"""The base class of the protocols that call a model over HTTP."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

import aiohttp

from harnesses_app.lib.text import Json
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.ollama import ignored_parameter_warnings
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import Route
from harnesses_app.runtime.replayed_reasoning import without_reasoning

_OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class HostedModel(ABC):
    path: ClassVar[str]
    # The protocol to suggest in place of this one, and the words of the errors that call for it.
    alternative: ClassVar[tuple[str, re.Pattern[str]] | None] = None

    def __init__(self, choice: ModelChoice, endpoint: Endpoint, session: aiohttp.ClientSession) -> None:
        self.choice = choice
        self.endpoint = endpoint
        self.parameters = self.translate(dict(choice.parameters))
        self.route_to = partial(Route, session, endpoint, headers=self.headers(endpoint))
        self.route = self.route_to(self.path)

    def headers(self, endpoint: Endpoint) -> Json:
        return key_headers(endpoint)

    def translate(self, parameters: Json) -> Json:
        """Rename the user's parameters to what this protocol calls them."""
        return parameters

    @abstractmethod
    def encode(self, request: ModelRequest) -> Json: ...

    @abstractmethod
    def decode(self, body: Json) -> ModelReply:
        """Read a reply. One that reached the output cap has no `detail`, which is filled in afterwards."""

    @abstractmethod
    async def collect(self, events: AsyncIterator[Json], on_text: Callable[[str], None]) -> Json:
        """Build from a stream the body that an unstreamed reply would have had."""

    async def prepare(self) -> None:
        return None

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Send the request. If the provider refuses the reasoning in its history, send it without that."""
        if self.endpoint.provider.name == "ollama":
            for warning in ignored_parameter_warnings(self.parameters):
                log.warn(warning)
        try:
            return await self.ask(request, log)
        except ProviderError as error:
            if not error.refuses_reasoning:
                raise
            messages = list(map(without_reasoning, request.messages))
            if messages == request.messages:
                raise
        log.warn(f"{self.choice.label} no longer accepts its earlier reasoning, so that was left out.")
        reply = await self.ask(replace(request, messages=messages), log)
        reply.dropped_reasoning = True
        return reply

    async def ask(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Post the request. A protocol overrides this to correct a parameter that the provider refuses."""
        return await self.post(request, self.parameters)

    async def post(self, request: ModelRequest, parameters: Json) -> ModelReply:
        body = {"model": self.choice.name, **self.encode(request), **parameters}
        collect = None
        if request.on_text:
            body["stream"] = True
            collect = partial(self.collect, on_text=request.on_text)
        try:
            reply = self.decode(await self.route.post(body, collect))
        except (AttributeError, LookupError, TypeError, ValueError):
            # A reply can be misshapen at any depth. This is the one place that says so.
            raise self._explained(self.incomplete("a reply of an unexpected shape")) from None
        except ProviderError as error:
            raise self._explained(error) from None
        reply.parameters = parameters
        if reply.stop is Stop.TRUNCATED and not reply.detail:
            cap = output_cap(parameters)
            reply.detail = f"{cap}={parameters[cap]}" if cap else "the server's token limit"
        return reply

    def _explained(self, error: ProviderError) -> ProviderError:
        """Add to an error the settings that may have caused it."""
        self.route.mention_proxy(error)
        if self.alternative and error.code == "bad_request":
            protocol, words = self.alternative
            if words.search(str(error)):
                error.add_sentence(f"To use the other API, set {self._setting_for(protocol)}.")
        return error

    def _setting_for(self, protocol: str) -> str:
        # The catalog entry comes before the variable, so the variable would change nothing.
        if self.choice.api:
            return f'"api: {protocol}" in the agent\'s catalog entry'
        return f"{self.endpoint.provider.variable_prefix}_API={protocol}"

    def incomplete(self, what: str) -> ProviderError:
        return ProviderError("bad_reply", f"{self.choice.provider} sent {what}", retryable=True)

    def filtered(self) -> ProviderError:
        return ProviderError("content_filtered", f"{self.choice.provider} filtered the reply")


def key_headers(endpoint: Endpoint) -> Json:
    """The headers that carry the key to an OpenAI-style API."""
    if not endpoint.key:
        return {}
    headers = {"Authorization": f"Bearer {endpoint.key}"}
    is_azure = (
        endpoint.provider.name == "azure" or ".azure." in endpoint.url or "/deployments/" in endpoint.url
    )
    if is_azure:
        headers["api-key"] = endpoint.key
    return headers


def output_cap(parameters: Json) -> str | None:
    """The name of the parameter that limits a reply's length, if one is set."""
    return next((name for name in _OUTPUT_CAPS if name in parameters), None)


def renamed(parameters: Json, old_names: tuple[str, ...], new_name: str) -> Json:
    return {new_name if name in old_names else name: value for name, value in parameters.items()}


def joined(parts: list[str | None], separator: str = "") -> str:
    return separator.join(part for part in parts if part)
