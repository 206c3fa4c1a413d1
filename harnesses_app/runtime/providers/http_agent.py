"""An agent that is the user's own service: one POST for each message."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from harnesses_app.lib.environment import expand, variable
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json, parse_json, quoted
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import TEMPLATE_SLOT, ModelChoice
from harnesses_app.runtime.providers.failures import classify
from harnesses_app.runtime.providers.reported_work import read_work
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import Route

# Shorter values are settings such as a tenant's name, which an answer may well contain.
SHORTEST_SECRET = 12


class HttpAgent:
    def __init__(self, choice: ModelChoice, endpoint: Endpoint, session: aiohttp.ClientSession) -> None:
        assert choice.external
        self._agent, self._endpoint, self._session = choice.external, endpoint, session
        self._choice = choice
        self._route: _AgentRoute | None = None

    async def prepare(self) -> None:
        if self._route or self._endpoint.missing_credentials:
            return
        headers = {name: expand(value) for name, value in self._agent.headers.items()}
        if not all(
            (name + value).isascii() and (name + value).isprintable() for name, value in headers.items()
        ):
            raise ProviderError(
                "misconfigured", "a header of the agent holds a line break or a non-ASCII character"
            )
        try:
            parts = urlsplit(self._endpoint.url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            self._route = _AgentRoute(self._session, self._endpoint, "", headers)
        except ValueError:
            raise ProviderError(
                "misconfigured", f"{quoted(self._agent.url)} is not an http or https URL"
            ) from None
        values = (variable(name) or "" for name in self._agent.variables)
        self._route.masker = Masker(value for value in values if len(value) >= SHORTEST_SECRET)

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        assert self._route
        reply = await self._route.post(_filled(self._agent.request_template, self._slots(request)))
        work = read_work(reply["text"], self._choice, request, _as_text)
        return await work.as_reply(self._choice, log)

    def _slots(self, request: ModelRequest) -> Json:
        slots: Json = {
            "message": request.messages[-1].text,
            "messages": request.chat_history,
            "system_prompt": request.system_prompt,
            "conversation_id": request.conversation_id,
            "model": self._agent.model,
            "parameters": self._choice.parameters,
            "inputs": request.inputs,
        }
        for slot in self._agent.slots - slots.keys():
            group, _, name = slot.partition(".")
            if group == "inputs" and name not in request.inputs:
                message = f'the request_template has {{{slot}}}, but there is no input "{name}". Set it'
                raise ProviderError("misconfigured", message)
            slots[slot] = slots[group].get(name)
        return slots


class _AgentRoute(Route):
    masker: Masker

    def _checked(self, raw: bytes | bytearray, response: aiohttp.ClientResponse) -> Json:
        try:
            text = raw.decode(response.charset or "utf-8", "replace")
        except LookupError:
            text = raw.decode(errors="replace")
        text = self.masker.text(text.lstrip("\ufeff"))
        if 200 <= response.status < 300:
            return {"text": text}
        body: Any = text
        with suppress(ValueError):
            body = parse_json(text)
        raise classify("the agent", response.status, body, response.headers)


def _filled(template: Any, slots: Json) -> Any:
    """Fill the slots of a request template.

    The values go into parsed JSON, so no text in them can change the request's shape.
    """
    if isinstance(template, dict):
        return {key: _filled(value, slots) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, slots) for item in template]
    if not isinstance(template, str):
        return template
    if whole := TEMPLATE_SLOT.fullmatch(template):
        return slots[whole[1]]
    return TEMPLATE_SLOT.sub(lambda slot: _as_text(slots[slot[1]]), template)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
