"""Trying one request until it is answered, or until its retries or its time are used up."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from harnesses_app.lib.text import counted
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.outage import Call
from harnesses_app.runtime.providers.retries import backoff_s, wait_before_retry
from harnesses_app.runtime.providers.throttle import Throttle

Reply = TypeVar("Reply")


async def send_until_answered(
    throttle: Throttle,
    call: Call,
    send: Callable[[], Awaitable[Reply]],
    retries: int,
    log: CallLog,
    retries_used: int = 0,
) -> Reply:
    """Raises ProviderError. The time of failed tries, and of the waits between them, goes into `log.waited_s`."""
    loop = asyncio.get_running_loop()
    tries = free_tries = 0
    while True:
        tries += 1
        try:
            return await throttle.try_once(call, send, log)
        except ProviderError as error:
            failure = error
        if retries and failure.retryable and throttle.is_providers_fault(call, failure):
            log.last_retry = str(failure)
            log.discount(loop.time() - call.last_sent_at, stops_clock=True)
            continue
        wait = wait_before_retry(failure, retries_used, retries, log)
        if wait is None:
            after = f" (after {counted(tries, 'try', 'tries')})" if tries > 1 else ""
            raise ProviderError(failure.code, f"{failure}{after}")
        log.last_retry = str(failure)
        log.discount(loop.time() - call.last_sent_at, stops_clock=False)
        with log.waiting(stops_clock=False):
            # Tries that used up no retry still make the next wait longer.
            await asyncio.sleep(max(wait, backoff_s(free_tries - 1) if free_tries else 0))
        others_got_through = failure.code == "rate_limited" and throttle.is_serving_others(call)
        if others_got_through:
            free_tries += 1
        else:
            retries_used += 1
