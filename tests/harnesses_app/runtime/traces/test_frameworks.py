"""Real frameworks against the scripted server."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.sdk.trace import SpanLimits
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, TraceIdRatioBased

from harnesses_app.runtime.traces.recording import recording
from harnesses_app.runtime.traces.work import ModelCall
from tests.support import framework_agents as agents
from tests.support.model_server import ModelServer, Says
from tests.support.spans import exporting, outline

pytestmark = pytest.mark.system
both = pytest.mark.parametrize("framework", ["pydantic-ai", "langgraph"])


@pytest.fixture
def server():
    with ModelServer() as server:
        server.agent = agents.model
        yield server


def broken(order: str) -> str:
    """Fail."""
    from pydantic_ai import ModelRetry

    raise ModelRetry("no such order")


def expected(order):
    result = {"order": order, "status": "shipped"}
    return [("order_status", {"order": order}), ("order_status", result, False), "Found"]


def seen(work):
    call, (name, result, is_error), answer = outline(work)
    return [call, (name, json.loads(result), is_error), answer.split()[0]]


@both
@pytest.mark.parametrize("sampler", [None, ALWAYS_OFF, TraceIdRatioBased(0.5)])
def test_each_of_many_turns_at_once_gets_its_own_spans_whatever_is_sampled(server, framework, sampler):
    provider, exporter = exporting(sampler=sampler)
    count = 40

    async def turn(ask, number):
        with recording() as recorded:
            await ask(f"Where is A{number}?")
        return recorded.work()

    async def turns(ask):
        return await asyncio.gather(*(turn(ask, number) for number in range(count)))

    with agents.asking(framework, server.url, provider) as ask:
        works = asyncio.run(turns(ask))
    assert [seen(work) for work in works] == [expected(f"A{number}") for number in range(count)]
    assert all(work.calls == [ModelCall("scripted", "openai", 100, 10)] * 2 for work in works)
    exported = exporter.get_finished_spans()
    tools = [span for span in exported if span.name.endswith("order_status")]
    assert len(tools) in {None: [count], ALWAYS_OFF: [0]}.get(sampler, range(1, count))
    ids = {span.context.span_id for span in exported}
    assert all(span.parent.span_id in ids for span in exported if span.parent)


@both
def test_failed_and_refused_calls_are_errors_and_earlier_turns_are_left_out(server, framework):
    asked = [("c1", "order_status", {"order": "A1"}), ("c2", "broken", {"order": "A2"}), ("c3", "nope", {})]
    with agents.asking(framework, server.url, exporting()[0], tools=(agents.order_status, broken)) as ask:

        async def two_turns():
            server.script = [Says(None, [("c1", "order_status", {"order": "A0"})]), "Earlier."]
            history = await ask("Where is A0?")
            server.script = [Says(None, asked), "Done."]
            with recording() as recorded:
                await ask("And the others?", history)
            return recorded.work()

        work = asyncio.run(two_turns())
    assert outline(work)[:3] == [(name, arguments) for _, name, arguments in asked]
    results = {message.answers.id: message for message in work.messages if message.answers}
    assert {key: result.is_error for key, result in results.items()} == {"c1": False, "c2": True, "c3": True}
    assert "A1" in results["c1"].text and "no such order" in results["c2"].text
    assert len(work.messages) == 5 and work.messages[-1].text == "Done."


@both
def test_an_agent_needs_no_provider_of_its_own(server, framework):
    with agents.asking(framework, server.url, None) as ask, recording() as recorded:
        asyncio.run(ask("Where is A7?"))
    assert seen(recorded.work()) == expected("A7")


def test_hidden_content_is_not_taken_for_no_calls(server):
    with recording() as recorded:
        asyncio.run(agents.pydantic_agent(server.url, include_content=False).run("Where is A7?"))
    assert recorded.work() is None and "put message content on its spans" in recorded.warnings[0]


@pytest.mark.parametrize(
    "limits",
    [
        [SpanLimits(max_span_attributes=limit) for limit in (6, 12, 17, 22, 128)],
        [SpanLimits(max_span_attribute_length=limit) for limit in (10, 14, 500)],
    ],
)
def test_spans_that_reach_a_limit_give_the_whole_turn_or_none_of_it(server, limits):
    known = set()
    for limit in limits:
        with (
            agents.asking("langgraph", server.url, exporting(span_limits=limit)[0]) as ask,
            recording() as recorded,
        ):
            asyncio.run(ask("Where is A7?"))
        work = recorded.work()
        known.add(bool(work))
        if work:
            assert len(work.messages) == 3 and seen(work) == expected("A7"), (limit, work)
        else:
            assert "limit" in recorded.warnings[0]
    assert known == {True, False}


@both
def test_an_agent_in_a_thread_without_the_context_is_not_taken_for_idle(server, framework):
    with (
        agents.asking(framework, server.url, None) as ask,
        recording() as recorded,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(asyncio.run, ask("Where is A7?")).result()
    assert recorded.work() is None and "copy_context" in recorded.warnings[0]
