"""How many requests a server on SQLite works at once."""

import asyncio

import pytest

from console.request_queue import LONGEST_HOLD_S, REQUESTS_AT_ONCE, with_request_queue
from tests.support.virtual_time import run_in_virtual_time


def start_times(*requests):
    """Sends the requests at once. Each says how many seconds its body, its view and its answer take."""
    started = {}

    async def application(scope, receive, send):
        while (await receive())["more_body"]:
            pass
        started[scope["number"]] = asyncio.get_running_loop().time()
        await asyncio.sleep(scope.get("view_s", 0))
        if scope.get("raises"):
            raise RuntimeError
        await send({"type": "http.response.start"})
        await send({"type": "http.response.body"})

    async def client(queued, number, request):
        parts = [False, True]

        async def receive():
            if not (more_body := parts.pop()):
                await asyncio.sleep(request.get("body_s", 0))
            return {"type": "http.request", "more_body": more_body}

        async def send(message):
            await asyncio.sleep(request.get("answer_s", 0))

        await queued(request | {"number": number}, receive, send)

    async def send_all():
        queued, begin = with_request_queue(application), asyncio.get_running_loop().time()
        await asyncio.gather(*(client(queued, *each) for each in enumerate(requests)), return_exceptions=True)
        return [round(started[number] - begin, 3) for number in range(len(requests))]

    return run_in_virtual_time(send_all())


@pytest.mark.parametrize("raises", [False, True])
def test_requests_start_a_few_at_a_time_in_the_order_in_which_they_came(raises):
    found = start_times(*[{"view_s": 0.1, "raises": raises}] * 3 * REQUESTS_AT_ONCE)
    assert found == sorted([0, 0.1, 0.2] * REQUESTS_AT_ONCE)


@pytest.mark.parametrize("slow_part", ["body_s", "answer_s"])
def test_slow_clients_and_streams_hold_up_nobody(slow_part):
    *_, last = start_times(*[{slow_part: 60}] * 50, {"body_s": 0.001})
    assert last == 0.001


def test_a_request_that_waits_for_long_gives_up_its_place_only_once():
    waiting = [{"view_s": 5}] * REQUESTS_AT_ONCE
    later = [{"body_s": 10, "view_s": 0.1}] * (REQUESTS_AT_ONCE + 1)
    found = start_times(*waiting, {}, *later)
    assert found[REQUESTS_AT_ONCE:] == [LONGEST_HOLD_S, *[10] * REQUESTS_AT_ONCE, 10.1]
