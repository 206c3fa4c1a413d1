"""L1: open each agent's model as a trial would, then try its address cheaply, if it has one."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from evals_app.grading.outcomes import Outcome
from evals_app.health.targets import Target
from evals_app.health.tiers import TierResult
from evals_app.runs.executor import StopFlags
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.environment import switch
from harnesses_app.lib.errors import closest, did_you_mean
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool, ModelClient
from harnesses_app.runtime.providers.hosted import HostedModel
from harnesses_app.runtime.providers.transport import Route, open_session

DEFAULT_TIMEOUT_S = 60.0
LIST_TIMEOUT_S = 5
# The least that OpenAI's Responses API takes.
PING_TOKENS = 16
POLL_S = 0.1


class _Lookup(Route):
    """Requests that cost nothing and change nothing."""

    async def model_names(self) -> set[str]:
        """Empty when the server cannot or will not say."""
        with suppress(aiohttp.ClientError, OSError, ProviderError, LookupError, TypeError):
            async with await self._send("GET") as response:
                return {str(model["id"]) for model in (await self._read(response))["data"]}
        return set()

    async def check_answers(self) -> None:
        """Raises ProviderError unless the service answers. Any status will do, apart from a gateway's or proxy's error."""
        try:
            async with await self._send("HEAD") as response:
                # A reply to HEAD has no body, so a proxy's 403 cannot be told from the service's own.
                is_refused_by_proxy = self._is_refusal_by_proxy(response.status, b"")
                if response.status not in (502, 503, 504) and not is_refused_by_proxy:
                    return
                reason = f"HTTP {response.status}"
        except (aiohttp.ClientError, OSError) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
        raise self._unreachable(reason)


@dataclass
class Prober:
    pool: ClientPool
    options: RunOptions
    stop: StopFlags
    found: Callable[[TierResult], None]

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(self.options.concurrency)
        # Agents at one address share one request for its list.
        self._lists: dict[tuple[str, str], asyncio.Task[set[str]]] = {}
        self._is_stopping = False

    async def probe_all(self, models: Sequence[tuple[Target, ModelChoice]]) -> None:
        async with self.pool, open_session() as self._session:
            tasks = [asyncio.create_task(self._probe(*each)) for each in models]
            try:
                while not (self.stop.is_interrupted or all(task.done() for task in tasks)):
                    await asyncio.wait(tasks, timeout=POLL_S)
                for task in filter(asyncio.Task.done, tasks):
                    task.result()
            finally:
                everything = [*tasks, *self._lists.values()]
                for unfinished in everything:
                    unfinished.cancel()
                await asyncio.gather(*everything, return_exceptions=True)

    async def _probe(self, target: Target, model: ModelChoice) -> None:
        async with self._slots:
            if self._is_stopping:
                return
            result, started = target.result(), time.monotonic()
            try:
                await self._reach(target, model, result)
            except ProviderError as error:
                # Whether the model can be reached is the very question here, so this is a failure.
                result.outcome, result.reason, result.error_code = Outcome.FAIL, str(error), error.code
                self._is_stopping = self.options.fail_fast
            result.model, result.duration_ms = model.label, round((time.monotonic() - started) * 1000)
            self.found(result)

    async def _reach(self, target: Target, model: ModelChoice, result: TierResult) -> None:
        endpoint = model.endpoint(self.pool.providers)
        if endpoint.missing_credentials:
            raise ProviderError("no_credentials", endpoint.missing_credentials)
        # What has an address costs nothing to open.
        if not endpoint.url and _stays_closed(target, endpoint.protocol):
            result.findings.relaxed.append("not_opened")
            return
        # With no time limit, as in a run: a local model may have to be downloaded.
        client = await self.pool.client(model)
        timeout_s, log = self.options.timeout_s or DEFAULT_TIMEOUT_S, CallLog()
        try:
            async with client.throttle.slot(), log.time_limit(timeout_s):
                if isinstance(client.wire, HostedModel):
                    await self._ask(client, client.wire, log)
                elif endpoint.url:
                    await _Lookup(self._session, endpoint, "", {}).check_answers()
        except TimeoutError:
            message = f"{model.label} did not answer within {timeout_s:g} s. Raise the limit with --timeout"
            raise ProviderError("timeout", message) from None

    async def _ask(self, client: ModelClient, wire: HostedModel, log: CallLog) -> None:
        model = client.choice
        if {model.name, f"{model.name}:latest"} & await self._listed(client, wire):
            return
        # Lists leave out aliases and deployments, and a key may be barred from them. A request settles it.
        await _ping(self.pool, model, log)

    async def _listed(self, client: ModelClient, wire: HostedModel) -> set[str]:
        endpoint = client.endpoint
        if (key := (endpoint.provider.name, endpoint.url)) not in self._lists:
            self._lists[key] = asyncio.create_task(_model_list(self._session, client, wire).model_names())
        return await asyncio.shield(self._lists[key])


async def try_model(pool: ClientPool, model: ModelChoice, stop: threading.Event) -> str | None:
    """The model's reply to one small request, or None if `stop` was set first. Raises ProviderError.

    Unlike L1, it always makes the call, since some providers show their list of models without a key.
    """
    async with pool:
        asking = asyncio.create_task(_ask_once(pool, model))
        while not (asking.done() or stop.is_set()):
            await asyncio.wait([asking], timeout=POLL_S)
        if asking.done():
            return asking.result()
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)
        return None


async def _ask_once(pool: ClientPool, model: ModelChoice) -> str:
    # With no time limit: a local model may have to be downloaded.
    client, log = await pool.client(model), CallLog()
    try:
        async with client.throttle.slot(), log.time_limit(DEFAULT_TIMEOUT_S):
            return await _ping(pool, model, log)
    except TimeoutError:
        message = f"{model.label} did not answer within {DEFAULT_TIMEOUT_S:g} s"
        raise ProviderError("timeout", message) from None
    except ProviderError as error:
        if error.code == "bad_request" and (suggestion := await _similar_model(client)):
            error.add_sentence(suggestion)
        raise


async def _similar_model(client: ModelClient) -> str:
    """A question that offers the listed model whose name is nearest to this one's, if any is near."""
    names: set[str] = set()
    if isinstance(client.wire, HostedModel):
        with suppress(TimeoutError):
            async with asyncio.timeout(LIST_TIMEOUT_S), open_session() as session:
                names = await _model_list(session, client, client.wire).model_names()
    model = client.choice
    if model.name in names or not (nearest := closest(model.name, names)):
        return ""
    return did_you_mean(model.label, f"{model.provider}/{nearest}")


async def _ping(pool: ClientPool, model: ModelChoice, log: CallLog) -> str:
    brief = await pool.client(model.model_copy(update={"parameters": {"max_tokens": PING_TOKENS}}))
    reply = await brief.complete(ModelRequest("", [Message("user", "Say OK.")]), log)
    return reply.message.text


def _model_list(session: aiohttp.ClientSession, client: ModelClient, wire: HostedModel) -> _Lookup:
    return _Lookup(session, client.endpoint, "/models", wire.headers(client.endpoint))


def _stays_closed(target: Target, protocol: str) -> bool:
    is_spared = protocol == "local" and switch("AGENTIC_HARNESS_SKIP_SELFCONTAINED_INIT", default=False)
    return is_spared or target.settings.skip_connectivity_initialize
