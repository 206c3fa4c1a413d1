"""The base class of the protocols that call a model over HTTP."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import ClassVar

import aiohttp

from harnesses_app.lib.text import Json
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import Route


class HostedModel(ABC):
    path: ClassVar[str]

    def __init__(self, choice: ModelChoice, endpoint: Endpoint, session: aiohttp.ClientSession) -> None:
        self.choice = choice
        self.parameters = self.translate(dict(choice.parameters))
        self.route_to = partial(Route, session, endpoint, headers=self.headers(endpoint))
        self.route = self.route_to(self.path)

    def headers(self, endpoint: Endpoint) -> Json:
        if not endpoint.key:
            return {}
        headers = {"Authorization": f"Bearer {endpoint.key}"}
        is_azure = (
            endpoint.provider.name == "azure" or ".azure." in endpoint.url or "/deployments/" in endpoint.url
        )
        if is_azure:
            headers["api-key"] = endpoint.key
        return headers

    def translate(self, parameters: Json) -> Json:
        """Rename the user's parameters to what this protocol calls them."""
        return parameters

    @abstractmethod
    def encode(self, request: ModelRequest) -> Json: ...

    @abstractmethod
    def decode(self, body: Json) -> ModelReply: ...

    @abstractmethod
    async def collect(self, events: AsyncIterator[Json], on_text: Callable[[str], None]) -> Json:
        """Build from a stream the body that an unstreamed reply would have had."""

    async def prepare(self) -> None:
        return None

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        parameters = self.parameters
        body = {"model": self.choice.name, **self.encode(request), **parameters}
        collect = None
        if request.on_text:
            body["stream"] = True
            collect = partial(self.collect, on_text=request.on_text)
        try:
            reply = self.decode(await self.route.post(body, collect))
        except (AttributeError, LookupError, TypeError, ValueError):
            # A reply can be misshapen at any depth. This is the one place that says so.
            raise self.incomplete("a reply of an unexpected shape") from None
        reply.parameters = parameters
        return reply

    def incomplete(self, what: str) -> ProviderError:
        return ProviderError("bad_reply", f"{self.choice.provider} sent {what}", retryable=True)

    def filtered(self) -> ProviderError:
        return ProviderError("content_filtered", f"{self.choice.provider} filtered the reply")

    def output_limit(self, *names: str) -> str:
        """Describe the limit that cut a reply off. `names` are the parameters that could have set it."""
        name = next((name for name in names if name in self.parameters), None)
        return f"{name}={self.parameters[name]}" if name else "the server's token limit"


def renamed(parameters: Json, old_names: tuple[str, ...], new_name: str) -> Json:
    return {new_name if name in old_names else name: value for name, value in parameters.items()}


def joined(parts: list[str | None], separator: str = "") -> str:
    return separator.join(part for part in parts if part)
