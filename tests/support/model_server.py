"""A scripted model server on loopback that speaks all three protocols, streamed or not."""

import asyncio
import json
import threading
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from tests.support import wire

_call_numbers = count(1)


@dataclass
class Says:
    text: str | None = ""
    calls: list = field(default_factory=list)
    cut_off: bool = False
    input_tokens: int = 100
    cached_tokens: int = 0
    delay_s: float = 0
    # The reply waits until this is set.
    gate: threading.Event | None = None


@dataclass
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay_s: float = 0
    gate: threading.Event | None = None


def calls(tool, /, **arguments):
    return Says(None, [(f"call_{next(_call_numbers)}", tool, arguments)])


def fails(status, headers=None, **error):
    return Raw({"error": {"message": "scripted failure"} | error}, status, headers or {})


def chat(finish_reason="stop", **message):
    return Raw({"choices": [{"message": {"role": "assistant"} | message, "finish_reason": finish_reason}]})


def streams(events):
    return Raw(wire.event_stream(events), headers={"Content-Type": "text/event-stream"})


def replies(whole):
    """A reply that is written out in full, and is streamed if the request asks for that."""
    return lambda request: streams(wire.as_stream(whole)) if request.body.get("stream") else Raw(whole)


def plans(*agents):
    steps = [
        {"agent_provider_id": agent, "description": f"Do part {number}.", "expected_output": "Notes."}
        for number, agent in enumerate(agents, 1)
    ]
    return json.dumps({"steps": steps})


def embeds(vector, tokens=5, **options):
    return Raw({"data": [{"index": 0, "embedding": vector}], "usage": {"prompt_tokens": tokens}}, **options)


def hangs():
    return Says("too late", gate=threading.Event())


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def system(self):
        first = self.messages[0]
        return (
            first["content"]
            if first.get("role") == "system"
            else self.body.get("system") or self.body.get("instructions")
        )

    @property
    def last(self):
        """The text of the newest message."""
        content = self.messages[-1].get("content") or self.messages[-1].get("output")
        return content if isinstance(content, str) else content[-1].get("text") or content[-1]["content"]

    @property
    def is_judging(self):
        return "You grade" in (self.system or "")


class ModelServer:
    """Replies come from `script` in order, then from `agent` or `judge`: each a reply or a function of the request."""

    key = "sk-scripted-0123456789abcdef"

    def __init__(self, ssl_context=None):
        self._ssl_context = ssl_context
        self.reset()

    def reset(self):
        self.script, self.requests = [], []
        self.agent, self.judge = "yes", '{"score": 1, "verdict": "fine"}'
        # The reply to POST …/embeddings, as a function of the text. Those texts are kept apart, in `embedded`.
        self.embedder, self.embedded = lambda text: embeds([1, 0]), []
        self.in_flight, self.most_in_flight = [], 0
        # What GET …/models answers: names, or a Raw. Those requests are kept apart, in `lookups`.
        self.listed, self.lookups = ["tested"], []

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": self.key,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.key,
        }

    @property
    def asked(self):
        return [request for request in self.requests if not request.is_judging]

    @property
    def judged(self):
        return [request for request in self.requests if request.is_judging]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        application = web.Application(client_max_size=2**26)
        application.router.add_post("/{path:.*}", self._answer)
        application.router.add_get("/{path:.*}/models", self._list_models)
        self._runner = web.AppRunner(
            application, handler_cancellation=True, shutdown_timeout=0.1, access_log=None
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._ssl_context, backlog=1024).start()
        self.url = f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _list_models(self, incoming):
        self.lookups.append(Request(incoming.path_qs, dict(incoming.headers), {}))
        if isinstance(self.listed, Raw):
            return web.json_response(self.listed.body, status=self.listed.status)
        return web.json_response({"data": [{"id": name} for name in self.listed]})

    async def _answer(self, incoming):
        request = Request(incoming.path_qs, dict(incoming.headers), await incoming.json())
        if incoming.path.endswith("/embeddings"):
            self.embedded += request.body["input"]
            reply = self.embedder(*request.body["input"])
        else:
            self.requests.append(request)
            reply = self.script.pop(0) if self.script else self.judge if request.is_judging else self.agent
        reply = reply(request) if callable(reply) else reply
        reply = Says(reply) if isinstance(reply, str) else reply
        (in_flight := self.in_flight).append(request)
        self.most_in_flight = max(self.most_in_flight, len(in_flight))
        try:
            await asyncio.sleep(reply.delay_s)
            while reply.gate and not reply.gate.is_set():  # noqa: ASYNC110 (set from another thread)
                await asyncio.sleep(0.01)
        finally:
            in_flight.remove(request)
        if isinstance(reply, Raw):
            body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
            return web.Response(body=body, status=reply.status, headers=reply.headers)
        whole, events = wire.PROTOCOLS[incoming.path.rpartition("/")[2]](reply)
        if request.body.get("stream"):
            return web.Response(body=wire.event_stream(events), content_type="text/event-stream")
        return web.json_response(whole)
