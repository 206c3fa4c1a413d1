"""Calling a team's server from the command line."""

import http.client
import time
import urllib.error
import urllib.request
from contextlib import suppress
from typing import Any

from django.conf import settings
from pydantic_core import from_json, to_json
from yarl import URL

from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.management.terminal import note
from harnesses_app.runtime.certificates import provider_roots
from harnesses_app.runtime.providers.proxies import proxy_for

ANSWER_S = 120
MAX_BODY_BYTES = settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0
# How long a server that has answered before may be away, as it is during a deploy.
PATIENCE_S = 120


class Unreachable(OSError):
    """Exits 3, not 2: nothing was wrong with what was asked."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        """The token would go along."""


class Server:
    """Every call that goes through here is safe to repeat."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._has_answered = False
        address = URL(url)
        proxy, roots = proxy_for(address), provider_roots()
        self._opener = urllib.request.build_opener(
            _NoRedirects,
            urllib.request.ProxyHandler({address.scheme: proxy} if proxy else {}),
            urllib.request.HTTPSHandler(context=None if roots is True else roots),
        )
        self._headers = {"Content-Type": "application/json"}
        if token := variable("TACKROOM_TOKEN"):
            if not (token.isascii() and token.isprintable()):
                raise UserError("TACKROOM_TOKEN holds a line break or a non-ASCII character. Set it again.")
            self._headers["Authorization"] = f"Bearer {token}"

    def get(self, path: str) -> Any:
        return self._parsed(self.download(path))

    def download(self, path: str) -> bytes:
        return self._patiently(urllib.request.Request(f"{self.url}/api/v1/{path}", headers=self._headers))

    def post(self, path: str, body: object, key: str = "") -> Any:
        if not self._has_answered:
            # A refusal that comes while a large body is being sent would only show as a broken connection.
            self.get("me")
        headers = self._headers | ({"Idempotency-Key": key} if key else {})
        content = to_json(body, by_alias=True)
        if len(content) > MAX_BODY_BYTES:
            raise UserError(
                f"That is {len(content) >> 20} MiB to send, over the server's limit of {MAX_BODY_BYTES >> 20}."
            )
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", content, headers)
        return self._parsed(self._patiently(request))

    def not_tackroom(self) -> UserError:
        return UserError(f"{self.url} does not answer as a Tackroom server does. Check --server.")

    def _parsed(self, answer: bytes) -> Any:
        try:
            return from_json(answer)
        except ValueError:
            raise self.not_tackroom() from None

    def _patiently(self, request: urllib.request.Request) -> bytes:
        lost_at = None
        while True:
            try:
                answer, self._has_answered = self._send(request), True
                return answer
            except Unreachable as error:
                if not self._has_answered or (lost_at and time.monotonic() - lost_at > PATIENCE_S):
                    raise
                if lost_at is None:
                    note(f"warning: {error} Trying again for {PATIENCE_S} s.")
                    lost_at = time.monotonic()
            time.sleep(1)

    def _send(self, request: urllib.request.Request) -> bytes:
        try:
            with self._opener.open(request, timeout=ANSWER_S) as response:
                answer: bytes = response.read()
                return answer
        except urllib.error.HTTPError as refusal:
            raise self._refused(refusal) from None
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(
                f"{self.url} could not be reached: {getattr(error, 'reason', error)}."
            ) from None
        except ValueError:
            raise self.not_tackroom() from None

    def _refused(self, refusal: urllib.error.HTTPError) -> Exception:
        if refusal.code >= 500 or refusal.code == 429:
            return Unreachable(f"{self.url} answered {refusal.code}.")
        if refusal.code == 401:
            return UserError(
                f"{self.url} needs a valid token. Set TACKROOM_TOKEN to one from `tackroom tokens create`."
            )
        with suppress(ValueError, LookupError, TypeError, OSError):
            return UserError(f"the server refused: {from_json(refusal.read())['error']['message']}")
        moved = f", and points to {where}" if (where := refusal.headers.get("Location")) else ""
        return UserError(f"{self.url} answered {refusal.code}{moved}. Check --server.")
