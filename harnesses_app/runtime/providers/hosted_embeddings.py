"""OpenAI's `/embeddings`, and the many servers that imitate it."""

from typing import Any

import aiohttp

from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.choice import EmbeddingChoice
from harnesses_app.runtime.providers.embeddings import Embedding
from harnesses_app.runtime.providers.hosted import key_headers
from harnesses_app.runtime.providers.reported_usage import embedding_usage
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import Route


class HostedEmbeddings:
    def __init__(self, choice: EmbeddingChoice, endpoint: Endpoint, session: aiohttp.ClientSession) -> None:
        self._choice = choice
        self._route = Route(session, endpoint, "/embeddings", key_headers(endpoint))

    async def prepare(self) -> None:
        return None

    async def send(self, text: str) -> Embedding:
        body = await self._route.post(
            {"model": self._choice.name, "input": [text], **self._choice.parameters}
        )
        try:
            (item,) = body["data"]
            vector = _numbers(item["embedding"])
        except (LookupError, OverflowError, TypeError, ValueError):
            message = f"{self._choice.provider} sent a reply that does not hold one list of numbers"
            raise ProviderError("bad_reply", message, retryable=True) from None
        return Embedding(vector, embedding_usage(body.get("usage")))


def _numbers(written: Any) -> list[float]:
    if not isinstance(written, list) or any(type(number) not in (int, float) for number in written):
        raise TypeError("not a list of numbers")
    return [float(number) for number in written]
