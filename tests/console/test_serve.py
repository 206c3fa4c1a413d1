"""A real `tackroom serve`, with its worker."""

import asyncio
import json
import re
import signal
import threading
from contextlib import aclosing
from itertools import islice

import pytest
from everruns_sdk import Everruns, NotFoundError

from tests.support.model_server import Says, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for


@pytest.mark.filterwarnings("ignore:Everruns:DeprecationWarning")
@pytest.mark.parametrize("mode", [pytest.param("solo", marks=pytest.mark.slow), "team"])
def test_a_conversation_through_the_everruns_sdk(serve, processes, model, mode):
    token = (
        processes.process("tokens", "create", "sdk", "--org", "acme").out.strip()
        if mode == "team"
        else "unused"
    )
    server = serve(TACKROOM_AUTH="on" if mode == "team" else "")
    model.agent = "A reply in several pieces."

    async def converse():
        async with Everruns(api_key=token, base_url=f"{server.url}/api") as client:
            assert len(await client.capabilities.list()) == 13
            harness = await client.harnesses.create("mine", "Harness.")
            agent = await client.agents.create("helper", "Agent.")
            session = await client.sessions.create(harness_name=harness.name, agent_id=agent.id)
            await client.workspace_files.create(session.workspace_id, "/a.txt", "é")
            await client.sessions.set_secrets(session.id, {"key": "value"})
            await client.messages.create(session.id, "Hello")
            stream = client.events.stream(session.id)
            # stop() only prevents a reconnection: without the break, the SDK waits out 45 s of silence.
            async with aclosing(aiter(stream)) as events:
                async for event in events:
                    if event.type == "turn.completed":
                        break
            await stream.aclose()
            await client.sessions.cancel(session.id)
            assert (await client.messages.list(session.id))[-1].content[0].text == model.agent
            assert (await client.workspace_files.read(session.workspace_id, "/a.txt")).content == "é"
            await client.sessions.delete(session.id)
            with pytest.raises(NotFoundError):
                await client.sessions.get(session.id)

    asyncio.run(asyncio.wait_for(converse(), 30))


def frames(response):
    for line in response:
        if line.startswith(b"data:"):
            yield json.loads(line[5:])


def test_a_stream_resumes_and_the_server_stops_cleanly_under_it(serve, model):
    server = serve()
    server.send(session := server.session())
    server.turn_ends(session)
    events = server.events(session)
    with server.open("GET", f"/api/v1{session}/sse?after_sequence=3") as response:
        assert list(islice(frames(response), 2))[1] == events[3]
    model.agent = hangs()
    with server.open("GET", f"/api/v1{session}/sse?since_id={events[-3]['id']}") as response:
        stream = frames(response)
        assert [next(stream) for _ in range(3)] == [{"status": "connected"}, *events[-2:]]
        server.send(session)
        assert next(stream)["type"] == "input.message"
        wait_for(lambda: model.in_flight)
        server.process.send_signal(signal.SIGTERM)
        assert list(stream)[-1]["reason"] == "connection_cycle"
    stopped = finish(server.process)
    assert stopped.code == 0 and "Traceback" not in stopped.err
    assert serve().turn_ends(session, 2)[-1]["data"]["error_code"] == "worker_stopped"


def test_a_turn_whose_worker_dies_fails_and_the_one_behind_it_runs(serve, model):
    server = serve()
    model.script = [hangs()]
    session = server.session()
    server.send(session)
    server.send(session)
    wait_for(lambda: model.in_flight)
    server.process.kill()
    server.process.wait()
    assert [event["type"] for event in serve().turn_ends(session, 2)] == ["turn.failed", "turn.completed"]


def test_turns_take_turns_within_a_session_and_a_cancel_drops_the_call(serve, model):
    server = serve()
    model.agent = Says("yes", gate=threading.Event())
    first, second = server.session(), server.session()
    for session in (first, first, second):
        server.send(session)
    wait_for(lambda: len(model.in_flight) == 2)
    server.expect(200, "POST", f"{first}/cancel", {})
    wait_for(lambda: len(model.in_flight) == 1)
    model.agent.gate.set()
    assert [event["type"] for event in server.turn_ends(first) + server.turn_ends(second)] == [
        "turn.cancelled"
    ] * 2 + ["turn.completed"]
    assert len(model.requests) == 2


def test_a_providers_limit_holds_across_sessions(serve, model):
    server = serve(TACKROOM_OPENAI_CONCURRENCY="2")
    model.agent = Says("yes", delay_s=0.3)
    sessions = [server.session(harness_name="base") for _ in range(6)]
    for session in sessions:
        server.send(session)
    assert {server.turn_ends(session)[0]["type"] for session in sessions} == {
        "turn.completed"
    } and model.most_in_flight <= 2


def test_catalog_agents_are_listed_and_follow_their_files(serve, processes, model):
    path = processes.agent("gpt_research")
    server = serve()
    server.create("/agents", name="stored", system_prompt="x")
    assert [agent["source"] for agent in server.get("/agents")["data"]] == ["catalog", "database"]
    server.expect(400, "PATCH", "/agents/gpt_research", {"description": "x"})
    processes.agent("gpt_research", role="Editor")
    wait_for(lambda: server.get("/agents/gpt_research")["revision"] == 2)
    server.send(session := server.session(agent_name="gpt_research"))
    server.turn_ends(session)
    assert "Your role: Editor" in model.requests[0].system
    path.unlink()
    wait_for(lambda: server.get("/agents")["total"] == 1)


def test_team_mode_leaves_open_only_health_login_and_static_files(serve, processes):
    server = serve(TACKROOM_AUTH="on")
    assert (
        server.open("GET", "/healthz", Host="anything").status
        == server.open("GET", "/static/tackroom.css").status
        == 200
    )
    assert server.open("GET", "/api/v1/schema").status == 401
    server.token = processes.process("tokens", "create", "docs").out.strip()
    page = server.open("GET", "/api/v1/docs").read().decode()
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(links) > 2 and all(server.open("GET", link).status == 200 for link in links)
    assert server.call("POST", "/sessions", b"", **{"Content-Length": str(2**30)})[0] == 413


def test_serve_explains_what_it_cannot_do(serve, processes):
    taken = processes.process("serve", "--port", serve().url.rpartition(":")[2])
    assert taken.code == 2 and "Choose another" in taken.err
    assert "cannot be off" in processes.process("serve", "--host", "0.0.0.0", TACKROOM_AUTH="off").err
