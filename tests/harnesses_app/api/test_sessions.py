import json
from datetime import UTC, datetime

import pytest

from harnesses_app.models import SessionTurn, StoredValue
from harnesses_app.sessions.turns import sweep_turns
from tests.support.model_server import Says, calls, fails

ASK = {"type": "client_side", "name": "ask", "description": "Asks.", "parameters": {"type": "object"}}


def test_a_turn_leaves_its_events_in_order_and_the_next_one_remembers_it(api, model):
    session = api.session(harness_name="base")
    assert api.get(session)["status"] == "started"
    api.say(session, "First")
    kinds = """input.message session.activated turn.started reason.started output.message.started output.message.delta
    output.message.completed reason.completed turn.completed session.idled"""
    assert [(event["sequence"], event["type"]) for event in api.events(session)] == list(
        enumerate(kinds.split(), 1)
    )
    api.say(session, "Second")
    assert [message["content"] for message in model.requests[1].messages[1:]] == ["First", "yes", "Second"]
    assert [message["role"] for message in api.get(f"{session}/messages")["data"]] == ["user", "agent"] * 2
    assert (
        api.get(session).items()
        >= {"status": "idle", "usage": {"input_tokens": 200, "output_tokens": 20}}.items()
    )


def test_event_filters(api):
    api.say(session := api.session())
    everything = api.events(session)
    assert api.get(f"{session}/events?since_id={everything[2]['id']}")["data"] == everything[3:]
    assert api.get(f"{session}/events?limit=2&exclude=session.idled")["data"] == everything[-3:-1]
    api.expect(400, "GET", f"{session}/events?types=nope")


def test_messages_sent_together_get_their_turns_in_order(api, model):
    session = api.session(harness_name="base")
    api.send(session, "One")
    api.say(session, "Two")
    assert [[message["content"] for message in request.messages[1:]] for request in model.requests] == [
        ["One"],
        ["One", "yes", "Two"],
    ]


@pytest.mark.lengthy
def test_the_model_is_inherited_from_the_nearest_layer(api, model):
    api.create("/harnesses", name="root", default_model_id="openai/root")
    api.create("/harnesses", name="leaf", parent_harness_id="root")
    api.create("/agents", name="a", system_prompt="A.", harness_name="leaf", default_model_id="openai/agent")
    for fields in (
        {},
        {"harness_name": "leaf"},
        {"agent_name": "a"},
        {"agent_name": "a", "model_id": "anthropic/session"},
    ):
        api.say(session := api.session(**fields))
    api.say(session, controls={"model_id": "openai/message", "reasoning": {"effort": "low"}})
    assert [request.body["model"] for request in model.requests] == [
        "tested",
        "root",
        "agent",
        "session",
        "message",
    ]
    assert model.requests[-1].body["reasoning_effort"] == "low"


def test_a_failed_turn_says_why_and_the_session_goes_on(api, model):
    model.script = [fails(401)]
    assert api.say(session := api.session())["data"]["error_code"] == "auth_refused"
    assert api.say(session)["type"] == "turn.completed"


def waiting(api, model):
    session = api.session(tools=[ASK])
    model.script = [Says(None, [("c1", "ask", {}), ("c2", "get_session_info", {})])]
    assert api.say(session) is None and api.get(session)["status"] == "waitingfortoolresults"
    return session


def test_client_side_tools(api, model):
    session = waiting(api, model)
    assert api.events(session, "tool.call_requested")[0]["data"]["tool_calls"] == [
        {"id": "c1", "name": "ask", "arguments": {}}
    ]
    api.expect(
        400, "POST", f"{session}/tool-results", {"tool_results": [{"tool_call_id": "c2", "result": 1}]}
    )
    results = {"tool_results": [{"tool_call_id": "c1", "result": {"answer": 42}}]}
    assert api.expect(200, "POST", f"{session}/tool-results", results)["accepted"] == 1
    assert (
        "not waiting for tool results"
        in api.expect(409, "POST", f"{session}/tool-results", results)["error"]["message"]
    )
    api.work(session)
    assert json.loads(model.requests[-1].last) == {"answer": 42}
    assert [event["data"]["iterations"] for event in api.events(session, "turn.completed")] == [2]


@pytest.mark.lengthy
def test_a_silent_client_a_new_message_and_a_cancel_each_close_the_open_call(api, model):
    silent, interrupted, cancelled = (waiting(api, model) for _ in range(3))
    SessionTurn.objects.filter(session=silent.rpartition("/")[2]).update(
        due_at=datetime(2000, 1, 1, tzinfo=UTC)
    )
    sweep_turns()
    api.work(silent)
    assert "sent no result" in model.requests[-1].last
    assert [api.expect(200, "POST", f"{cancelled}/cancel", {})["status"] for _ in range(2)] == [
        "cancelled",
        "no_op",
    ]
    for session in (interrupted, cancelled):
        assert api.say(session)["type"] == "turn.completed"
        assert [m["tool_call_id"] for m in model.requests[-1].messages if m["role"] == "tool"] == ["c2", "c1"]


def test_images_reach_the_model(api, model):
    session = api.session(harness_name="base", model_id="anthropic/a")
    api.create(f"{session}/messages", message={"content": [{"type": "image", "base64": "AAAA"}]})
    api.work(session)
    assert model.requests[0].messages[0]["content"][0]["source"]["data"] == "AAAA"


def test_secrets_are_encrypted_and_never_listed(api, model):
    session = api.session()
    assert api.expect(200, "PUT", f"{session}/storage/secrets", {"secrets": {"key": "hunter2-hunter2"}}) == {
        "count": 1
    }
    assert (
        "hunter2" not in json.dumps(api.get(f"{session}/storage/secrets")) + StoredValue.objects.get().value
    )
    model.script = [calls("secret_store", operation="get", name="key"), "It is hunter2-hunter2."]
    api.say(session)
    assert "hunter2-hunter2" in model.requests[-1].last
    assert "hunter2" not in json.dumps([api.events(session), api.get(session)])


def test_workspace_files(api):
    session = api.session(initial_files=[{"path": "/rules.txt", "content": "Fixed.", "is_readonly": True}])
    files = f"/workspaces/{api.get(session)['workspace_id']}/fs"
    assert api.create(f"{files}/workspace/a//b.txt", content="one\ntwo é\n")["path"] == "/a/b.txt"
    api.expect(409, "POST", f"{files}/a/b.txt", {})
    api.expect(409, "POST", f"{files}/a/b.txt/c", {})
    api.create(f"{files}/_raw", content="AP8=", encoding="base64")
    assert (
        api.get(f"{session}/fs/_raw").items()
        >= {"content": "AP8=", "encoding": "base64", "size_bytes": 2}.items()
    )
    api.create(f"{files}/_/copy", src_path="/a/b.txt", dst_path="/a/c.txt")
    api.expect(200, "POST", f"{files}/_/move", {"src_path": "/a", "dst_path": "/z"})
    api.expect(200, "PUT", f"{files}/z/c.txt", {"content": "three"})
    assert [entry["path"] for entry in api.get(f"{files}?recursive=true")["data"]] == [
        "/_raw",
        "/rules.txt",
        "/z",
        "/z/b.txt",
        "/z/c.txt",
    ]
    (found,) = api.expect(200, "POST", f"{files}/_/grep", {"pattern": "tw.", "path_pattern": "*.txt"})["data"]
    assert found["matches"] == [{"path": "/z/b.txt", "line_number": 2, "line": "two é"}]
    api.expect(400, "POST", f"{files}/_/grep", {"pattern": "("})
    api.expect(403, "DELETE", f"{files}/rules.txt")
    api.expect(403, "PUT", f"{files}/rules.txt", {"content": "x"})
    api.expect(400, "DELETE", f"{files}/z")
    assert api.expect(200, "DELETE", f"{files}/z?recursive=true") == {"deleted": True}
    api.expect(404, "POST", f"{files}/_/stat", {"path": "/z/b.txt"})


def test_events_are_searched_and_read_around_one(api):
    api.say(session := api.session(), 'The "Gate" code')
    everything = api.events(session)
    assert api.get(f"{session}/events?q=%22gate%22")["data"] == everything[:1]
    assert api.get(f"{session}/events?around={everything[4]['id']}&window=2")["data"] == everything[2:7]
    api.expect(404, "GET", f"{session}/events?around=event_{'a' * 32}")
    assert api.get(f"{session}/events?tags=urgent")["data"] == []


@pytest.mark.lengthy
def test_a_list_of_events_stops_at_its_byte_limit_and_a_cursor_gets_the_rest(api, monkeypatch):
    session = api.session()
    for _ in range(7):
        api.say(session, "x" * 10_000)

    def listed(query=""):
        return [event["id"] for event in api.get(f"{session}/events?types=input.message&{query}")["data"]]

    every = listed()
    monkeypatch.setattr("harnesses_app.api.events.MAX_LIST_BYTES", 15_000)
    assert listed() == listed("limit=7") == every[5:]
    assert listed("after_sequence=0") == every[:2] and listed(f"since_id={every[1]}") == every[2:4]
    assert listed(f"around={every[3]}") == every[1:6]
