"""HTTP for the providers: one connection pool, bounded replies and no key in any message."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
from yarl import URL

from harnesses_app.lib.text import Json, parse_reply_json, quoted
from harnesses_app.runtime.certificates import provider_roots
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.failures import classify
from harnesses_app.runtime.providers.keepalive import keepalive_socket
from harnesses_app.runtime.providers.proxies import proxy_address, proxy_for
from harnesses_app.runtime.providers.table import Endpoint

MAX_REPLY_BYTES = 32 * 1024 * 1024
CONNECT_TIMEOUT_S = 30
# Shorter keys are placeholders such as "ollama", which an answer may well contain.
SHORTEST_REAL_KEY = 16

Collector = Callable[[AsyncIterator[Json]], Awaitable[Json]]


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=keepalive_socket),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class Route:
    """One URL of an endpoint. Its proxy is worked out once, not for each request."""

    def __init__(self, session: aiohttp.ClientSession, endpoint: Endpoint, path: str, headers: Json) -> None:
        root = URL(endpoint.url)
        self._session = session
        self._provider = endpoint.provider.name
        self._key = endpoint.key
        self._url = root.with_path(root.path + path).with_query(root.query)
        if root.user is not None and "Authorization" in headers:
            self._url = self._url.with_user(None)
        self._headers = {"Content-Type": "application/json", "User-Agent": "tackroom", **headers}
        self._address = str(root.origin().with_user(None))
        self._proxy = proxy_for(root)

    async def post(self, body: Json, collect: Collector | None = None) -> Json:
        """Post JSON and return the reply's JSON object.

        `collect` builds it from the events of a streamed reply.
        """
        try:
            async with await self._send("POST", json.dumps(body).encode()) as response:
                if collect and response.status == 200 and response.content_type == "text/event-stream":
                    return await collect(self._events(response))
                return await self._read(response)
        except ProviderError as error:
            self.mention_proxy(error)
            raise
        except aiohttp.ClientHttpProxyError as error:
            reason = f"the proxy answered HTTP {error.status}"
            is_down = error.status >= 500
            raise self._unreachable(reason, retryable=is_down, is_unavailable=is_down) from None
        except (aiohttp.ClientError, OSError) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            if isinstance(error, aiohttp.ClientConnectorCertificateError):
                reason = f"{error.certificate_error}. Set SSL_CERT_FILE to trust its authority"
            retryable = not isinstance(error, aiohttp.ClientSSLError)
            could_not_connect = isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            raise self._unreachable(reason, retryable=retryable, is_unavailable=could_not_connect) from None

    def mention_proxy(self, error: ProviderError) -> None:
        """Say in an error that the call used a proxy, if it did, since the proxy may be the cause."""
        if self._proxy:
            error.add_sentence(
                f"The call used the proxy at {proxy_address(self._proxy)}. "
                f"To connect directly, add {self._url.host} to NO_PROXY."
            )

    async def _send(self, method: str, data: bytes | None = None) -> aiohttp.ClientResponse:
        return await self._session.request(
            method,
            self._url,
            data=None if data is None else aiohttp.BytesPayload(data),
            headers=self._headers,
            proxy=self._proxy,
            ssl=provider_roots() if self._url.scheme == "https" else True,
            allow_redirects=False,
        )

    async def _read(self, response: aiohttp.ClientResponse) -> Json:
        raw = bytearray()
        while chunk := await response.content.readany():
            raw += chunk
            self._check_size(len(raw))
        if self._is_refusal_by_proxy(response.status, raw):
            raise self._unreachable(f"the proxy answered HTTP {response.status}")
        return self._checked(raw, response)

    def _is_refusal_by_proxy(self, status: int, raw: bytes | bytearray) -> bool:
        # Over HTTPS a proxy can refuse only the tunnel, so a reply is always the server's.
        if not self._proxy or self._url.scheme == "https":
            return False
        is_json = raw.lstrip().startswith((b"{", b"["))
        return status == 407 or (status == 403 and not is_json)

    def _unreachable(
        self, reason: str, *, retryable: bool = False, is_unavailable: bool = False
    ) -> ProviderError:
        message = f"could not reach {self._provider} at {self._address}: {reason}"
        error = ProviderError("unreachable", message, retryable=retryable, is_unavailable=is_unavailable)
        self.mention_proxy(error)
        return error

    def _check_size(self, size: int) -> None:
        if size > MAX_REPLY_BYTES:
            limit = f"{MAX_REPLY_BYTES // 2**20} MiB"
            raise ProviderError("bad_reply", f"{self._provider} sent a reply of more than {limit}")

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
        pending, size = b"", 0
        while chunk := await response.content.readany():
            size += len(chunk)
            self._check_size(size)
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and line[5:].strip() not in (b"", b"[DONE]"):
                    yield self._checked(line[5:], response)

    def _checked(self, raw: bytes | bytearray, response: aiohttp.ClientResponse) -> Json:
        """Parse a reply or one streamed event, with the key masked.

        Raises ProviderError if it is an error.
        """
        text = raw.decode("utf-8-sig", "replace").strip()
        shortest_masked = SHORTEST_REAL_KEY if response.status == 200 else 6
        if self._key and len(self._key) >= shortest_masked:
            text = text.replace(self._key, "[key]")
        body: Any
        try:
            body = parse_reply_json(text)
        except ValueError:
            body = text
        first = body[0] if isinstance(body, list) and body else body
        failed = isinstance(first, dict) and (first.get("error") or first.get("type") == "error")
        if response.status != 200 or failed:
            raise classify(self._provider, response.status, body, response.headers)
        if not isinstance(body, dict):
            message = f"{self._provider} sent {quoted(text)}, which is not a JSON object. Check its base URL."
            raise ProviderError("bad_reply", message, retryable=True)
        return body
