"""Pacing and outages, with the product's own retry loop against simulated providers in virtual time."""

import asyncio
import random
from dataclasses import dataclass, field
from math import ceil

import pytest

from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.calls import send_until_answered
from harnesses_app.runtime.providers.failures import classify
from harnesses_app.runtime.providers.outage import Call
from harnesses_app.runtime.providers.table import PROVIDERS, Endpoint
from harnesses_app.runtime.providers.throttle import RUN_PATIENCE_S, Throttle
from tests.support.rate_limits import FixedWindow, SlidingWindow, TokenBucket
from tests.support.virtual_time import run_in_virtual_time

ENDPOINT = Endpoint(PROVIDERS["openai"], "chat", "http://model.test/v1", None, "key")


@dataclass
class Simulation:
    """`respond(case, seconds since the start)` gives None for an answer, or a status and headers."""

    respond: object
    cases: list
    concurrency: int = 8
    retries: int = 3
    processes: int = 1
    latency_s: float = 0.2
    timeout_s: float = 300
    errors: list = field(default_factory=list)
    refused_at: list = field(default_factory=list)
    answered_at: list = field(default_factory=list)
    own_times: list = field(default_factory=list)
    reasons: set = field(default_factory=set)

    def run(self):
        random.seed(1)
        run_in_virtual_time(self._run())
        return self

    async def _run(self):
        self._clock = asyncio.get_running_loop().time
        self._start, waiting = self._clock(), iter(self.cases)
        throttles = [Throttle(ENDPOINT, None, RUN_PATIENCE_S) for _ in range(self.processes)]
        sharing = asyncio.create_task(self._share(throttles))
        await asyncio.gather(
            *(self._work(each, waiting) for each in throttles for _ in range(self.concurrency))
        )
        sharing.cancel()
        self.took_s = self._clock() - self._start

    async def _share(self, throttles):
        while True:
            await asyncio.sleep(0.25)
            news = {str(index): each.news() for index, each in enumerate(throttles) if each.news()}
            for index, throttle in enumerate(throttles):
                throttle.hear({other: told for other, told in news.items() if other != str(index)})
                self.reasons.add(throttle.waiting_reason)

    async def _work(self, throttle, waiting):
        for case in waiting:
            log, started = CallLog(), self._clock()
            try:
                async with log.time_limit(self.timeout_s):
                    call = Call(content=case, kind=0)
                    await send_until_answered(throttle, call, lambda c=case: self._send(c), self.retries, log)
                self.own_times.append(self._clock() - started - log.waited_s)
            except (ProviderError, TimeoutError) as error:
                self.errors.append((case, getattr(error, "code", "timeout")))

    async def _send(self, case):
        await asyncio.sleep(random.uniform(0.001, 0.01))
        now = self._clock() - self._start
        if refusal := self.respond(case, now):
            self.refused_at.append(now)
            await asyncio.sleep(0.005)
            raise classify("openai", refusal[0], {}, refusal[1])
        self.answered_at.append(now)
        await asyncio.sleep(self.latency_s)


def limited(limit, *, says_how_long):
    def respond(case, now):
        if wait_s := limit.wait(1000 + now):
            return 429, {"retry-after": str(ceil(wait_s))} if says_how_long else {}
        return None

    return respond


def down(status, start, end):
    return lambda case, now: (status, {}) if start <= now < end else None


TEN_A_SECOND = {
    "sliding window": lambda: SlidingWindow(10),
    "fixed window": lambda: FixedWindow(10),
    "token bucket": lambda: TokenBucket(10, 10),
}


@pytest.mark.parametrize("says_how_long", [True, False])
@pytest.mark.parametrize("concurrency", [8, 64])
@pytest.mark.parametrize("limit", TEN_A_SECOND)
def test_a_run_settles_at_the_providers_rate(limit, concurrency, says_how_long):
    respond = limited(TEN_A_SECOND[limit](), says_how_long=says_how_long)
    run = Simulation(respond, range(300), concurrency, timeout_s=2).run()
    assert not run.errors and len(run.refused_at) <= 100 and run.took_s <= 1.17 * 30
    assert max(run.own_times) < 0.25 and any("limiting the rate" in (each or "") for each in run.reasons)


@pytest.mark.parametrize("says_how_long", [True, False])
@pytest.mark.parametrize("limit", TEN_A_SECOND)
def test_workers_settle_at_it_together(limit, says_how_long):
    respond = limited(TEN_A_SECOND[limit](), says_how_long=says_how_long)
    run = Simulation(respond, range(600), processes=4).run()
    assert not run.errors and len(run.refused_at) <= 120 and run.took_s <= 1.4 * 60


@pytest.mark.parametrize("says_how_long", [True, False])
@pytest.mark.parametrize(
    ("limit", "ideal_s"),
    [
        (lambda: FixedWindow(20, 60), 240),
        (lambda: TokenBucket(0.5, 5), 190),
        (lambda: TokenBucket(10, 3), 10),
    ],
    ids=["20 a minute", "one in two seconds", "a small burst"],
)
def test_other_limits_lose_no_trial(limit, ideal_s, says_how_long):
    run = Simulation(limited(limit(), says_how_long=says_how_long), range(100)).run()
    assert not run.errors and len(run.refused_at) <= 150 and run.took_s <= 1.3 * ideal_s + 10


def test_calls_that_are_still_being_answered_show_that_others_get_through():
    respond = limited(FixedWindow(5, 20), says_how_long=False)
    assert not Simulation(respond, range(20), retries=1, latency_s=30).run().errors


def test_the_pace_climbs_again_once_the_limit_is_lifted():
    respond = limited(SlidingWindow(10), says_how_long=True)
    run = Simulation(lambda case, now: respond(case, now) if now < 10 else None, range(2000)).run()
    assert sum(30 <= at < 35 for at in run.answered_at) > 5 * 35


def test_no_call_of_any_worker_goes_out_during_a_wait_that_was_asked_for():
    refusals = iter([(429, {"retry-after": "20"})])
    run = Simulation(
        lambda case, now: next(refusals, None) if now > 2 else None, range(400), processes=2
    ).run()
    assert not run.errors and not [at for at in run.answered_at if 2.6 < at < 22]


def test_with_no_retries_a_refused_call_is_an_error_and_the_rest_slow_down():
    run = Simulation(limited(SlidingWindow(10), says_how_long=False), range(200), retries=0).run()
    assert 0 < len(run.errors) == len(run.refused_at) < 40


@pytest.mark.parametrize(
    ("status", "concurrency", "processes"), [(503, 8, 1), (503, 1, 1), (500, 8, 1), (503, 8, 3), (429, 8, 1)]
)
def test_an_outage_is_waited_out_with_single_calls(status, concurrency, processes):
    run = Simulation(down(status, 2, 62), range(400), concurrency, processes=processes, timeout_s=10).run()
    probes = [at for at in run.refused_at if at > 5]
    assert not run.errors and len(probes) <= 25
    assert min(at for at in run.answered_at if at > 62) < 78 and max(run.own_times) < 0.25
    assert any(("limiting" if status == 429 else "is down") in (each or "") for each in run.reasons)


def test_repeats_of_one_case_wait_out_an_outage_too():
    assert not Simulation(down(500, 2, 62), [0] * 200).run().errors


@pytest.mark.parametrize("status", [503, 429])
def test_waiting_ends_after_five_minutes(status):
    run = Simulation(down(status, 2, 10**6), range(160)).run()
    assert len(run.errors) == 160 - len(run.answered_at) and RUN_PATIENCE_S < run.took_s < RUN_PATIENCE_S + 60


@pytest.mark.parametrize("status", [500, 503, 429])
def test_a_provider_that_never_answers_fails_quickly(status):
    run = Simulation(down(status, 0, 10**6), range(40)).run()
    assert len(run.errors) == 40 and len(run.refused_at) <= 40 * 5 and run.took_s < 25


@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.parametrize("bad_case", [0, 17, 29])
def test_one_case_that_always_fails_uses_only_its_own_retries(status, bad_case):
    run = Simulation(lambda case, now: (status, {}) if case == bad_case else None, [*range(30)] * 3).run()
    assert run.errors == [(bad_case, "provider_error")] * 3 and len(run.refused_at) == 12 and run.took_s < 10


def test_one_case_that_is_always_refused_does_not_hold_the_rest_back_for_long():
    run = Simulation(lambda case, now: (429, {}) if case == 3 else None, range(600)).run()
    assert (
        run.errors == [(3, "rate_limited")]
        and max(run.answered_at) < 30
        and len(run.refused_at) < 20
        and run.took_s < 65
    )


def test_occasional_failures_do_not_slow_a_run():
    run = Simulation(
        lambda case, now: (529, {}) if random.random() < 0.05 else None, range(400), latency_s=10
    ).run()
    assert not run.errors and run.took_s < 1.05 * 400 * 10 / 8
