import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

GENERIC_ID = "harness_01933b5a000070008000000000000602"


def test_the_built_ins_are_found_by_name_or_id_and_are_read_only(api):
    generic = api.get("/harnesses/generic")
    assert generic == api.get(f"/harnesses/{GENERIC_ID}") == api.get("/harnesses/default")
    assert (len(generic["capabilities"]), api.get("/harnesses/base")["capabilities"]) == (11, [])
    assert (
        api.call("PATCH", "/harnesses/base", {"description": "x"})[0]
        == api.call("DELETE", "/harnesses/base")[0]
        == 400
    )
    assert [api.create("/harnesses/generic/copy")["name"] for _ in range(2)] == [
        "generic-copy",
        "generic-copy-2",
    ]
    assert api.patch("/harnesses/generic-copy", description="mine")["display_name"] == "Generic (copy)"


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        *(
            ({"name": name}, 400, "name")
            for name in ("A", "a--b", "a\n", "a" * 65, "default", "preview", None)
        ),
        ({"name": "base"}, 409, "name"),
        ({"capabilities": [{"ref": "nope"}]}, 404, "capabilities"),
        (
            {"capabilities": [{"ref": "compaction", "config": {"budget_percent": 7}}]},
            400,
            "compaction.config.budget_percent",
        ),
        ({"capabilities": [{"ref": "web_fetch", "config": {"typo": True}}]}, 400, "web_fetch.config.typo"),
        ({"parent_harness_id": "harness_" + "0" * 32}, 404, "parent_harness_id"),
        ({"default_model_id": "nope/x"}, 404, "default_model_id"),
        ({"default_model_id": "local//etc"}, 403, "default_model_id"),
        ({"initial_files": [{"path": "../x", "content": ""}]}, 400, "initial_files"),
        ({"network_access": {"allowed": ["a b"]}}, 400, "network_access.allowed[0]"),
        ({"system_prompt": "x" * (2**20 + 1)}, 400, "system_prompt"),
        ({"system_promt": "x"}, 400, None),
        ({"mcpServers": {"a": {"command": "sh"}}}, 400, None),
    ],
)
def test_errors_name_the_field(api, body, status, field):
    assert api.expect(status, "POST", "/harnesses", {"name": "mine"} | body)["error"]["field"] == field
    assert len(api.get("/harnesses")["data"]) == 2


@pytest.mark.parametrize(
    "body", ["{", "[]", b"\xff\x00", '{"a": NaN}', pytest.param("[" * 10**5 + "]" * 10**5, id="deep")]
)
def test_unreadable_bodies_are_400(api, body):
    api.expect(400, "POST", "/harnesses", body)


def test_a_number_that_could_not_be_sent_back_is_refused(api):
    tool = {"name": "count", "description": "Counts.", "parameters": {"type": "object", "maxProperties": 7}}
    body = json.dumps({"name": "mine", "system_prompt": "One.", "tools": [tool]})
    refused = api.expect(400, "POST", "/agents", body.replace("7", "1e999"))
    assert "1e999 is too large a number" in refused["error"]["message"]
    api.expect(201, "POST", "/agents", body)


def test_revisions_are_listed_diffed_and_restored(api):
    api.create("/harnesses", name="mine", system_prompt="One.", tags=["a"])
    assert api.patch("/harnesses/mine", system_prompt="Two.")["tags"] == ["a"]
    difference = api.get("/harnesses/mine/revisions/2/diff")
    assert difference["changes"] == [{"field": "system_prompt", "before": "One.", "after": "Two."}]
    assert "+system_prompt: Two." in difference["diff"]
    restored = api.expect(200, "POST", "/harnesses/mine/revisions/1/restore")
    assert (restored["revision"], restored["system_prompt"]) == (3, "One.")
    listed = api.get("/harnesses/mine/revisions")["data"]
    assert [(row["number"], row["author"]) for row in listed] == [(n, "local user") for n in (3, 2, 1)]


@pytest.mark.parametrize("kind", ["harnesses", "agents"])
def test_a_stale_write_is_refused(api, kind):
    api.create(f"/{kind}", name="mine", system_prompt="One.")
    seen = {"If-Match": api.response["ETag"]}
    api.expect(200, "PATCH", f"/{kind}/mine", {"system_prompt": "Two."}, **seen)
    for method in ("PATCH", "PUT", "DELETE"):
        api.expect(412, method, f"/{kind}/mine", {"system_prompt": "Lost."}, **seen)
    assert api.get(f"/{kind}/mine")["system_prompt"] == "Two."


def test_a_revision_fixes_its_parents_and_custom_capabilities(api):
    api.create("/capabilities", id="tone", system_prompt="Be warm.")
    api.create("/harnesses", name="root", system_prompt="Old root.", capabilities=["tone"])
    api.create("/harnesses", name="leaf", parent_harness_id="root")
    api.patch("/harnesses/root", system_prompt="New root.")
    api.patch("/capabilities/tone", system_prompt="Be cold.")
    first, now = (
        api.expect(200, "POST", "/harnesses/preview", {"harness_id": ref})["system_prompt"]
        for ref in ("leaf@1", "leaf")
    )
    assert "Old root." in first and "Be warm." in first and "New root." in now and "Be cold." in now
    api.expect(409, "DELETE", "/capabilities/tone")
    api.expect(400, "PATCH", "/capabilities/web_fetch", {"system_prompt": "x"})


@pytest.mark.lengthy
def test_parents_archiving_and_deleting(api):
    def available():
        return api.get("/harnesses/check-name?name=leaf")["available"]

    api.create("/harnesses", name="root")
    leaf = api.create("/harnesses", name="leaf", parent_harness_id="root")
    api.expect(400, "PATCH", "/harnesses/root", {"parent_harness_id": leaf["id"]})
    api.expect(409, "DELETE", "/harnesses/root")
    api.expect(400, "POST", "/harnesses/leaf/delete")
    api.expect(403, "PATCH", "/harnesses/leaf", {"status": "deleted"})
    assert api.patch("/harnesses/leaf", parent_harness_id=None)["parent_harness_id"] is None
    api.expect(204, "DELETE", "/harnesses/leaf")
    api.expect(400, "POST", "/sessions", {"harness_name": "leaf"})
    assert not available() and [
        len(api.get(f"/harnesses?search=LEA{q}")["data"]) for q in ("", "&include_archived=true")
    ] == [0, 1]
    api.expect(204, "POST", "/harnesses/leaf/delete")
    assert available() and api.call("GET", f"/harnesses/{leaf['id']}")[0] == 404


def test_agents_are_upserted_by_id_or_name(api):
    agent = api.create("/agents", id="agent_" + "a" * 32, name="one", system_prompt="A.")
    assert agent["harness_id"] == GENERIC_ID
    renamed = api.expect(200, "POST", "/agents", {"id": agent["id"], "name": "two", "system_prompt": "B."})
    again = api.expect(200, "PUT", "/agents/two", renamed | {"system_prompt": "C."})
    assert (again["id"], again["revision"]) == (agent["id"], 3)
    assert api.patch("/agents/two", harness_name="base")["harness_id"] != GENERIC_ID


@pytest.mark.parametrize("kind", ["harnesses", "agents", "sessions", "capabilities"])
@pytest.mark.lengthy
def test_lists_make_a_fixed_number_of_queries(api, kind):
    def queries(start, end):
        for n in range(start, end):
            name = {"id" if kind == "capabilities" else "name": f"n{n}"}
            model = {"model_id" if kind == "sessions" else "default_model_id": "openai/a"}
            api.create(f"/{kind}", **name, **model, system_prompt="x")
        api.get(f"/{kind}")
        with CaptureQueriesContext(connection) as made:
            listed = api.get(f"/{kind}")
        return len(made), listed

    (few, _), (many, listed) = queries(0, 2), queries(2, 25)
    assert few == many
    assert kind == "harnesses" or (len(listed["data"]), "offset=20" in listed["next_url"]) == (20, True)


def test_the_preview_is_what_is_sent(api, model):
    files = [{"path": "/AGENTS.md", "content": "House rules."}]
    api.create(
        "/harnesses", name="mine", parent_harness_id="generic", system_prompt="Harness.", initial_files=files
    )
    tool = {"name": "ask", "description": "Asks.", "parameters": {"type": "object"}}
    agent = api.create(
        "/agents",
        name="a",
        harness_name="mine",
        system_prompt="Agent.",
        capabilities=["web_fetch"],
        tools=[tool],
    )
    own = [{"ref": "stateless_todo_list"}]
    preview = api.expect(
        200, "POST", "/harnesses/preview", {"agent_id": agent["id"], "session_capabilities": own}
    )
    api.say(api.session(agent_id=agent["id"], capabilities=own))
    (sent,) = model.requests
    assert sent.system == preview["system_prompt"] and "House rules." in sent.system
    keys = ("name", "description", "parameters")
    assert [tool["function"] for tool in sent.body["tools"]] == [
        {key: tool[key] for key in keys} for tool in preview["tools"]
    ]
    assert len(preview["tools"]) == 18 and "save_to_file" not in json.dumps(preview["tools"])
    assert [layer["kind"] for layer in preview["layers"] if layer["tokens"]] == [
        "harness",
        "harness",
        "agent",
        "session",
    ]
    assert preview["capabilities"][-1]["layer"] == 3 and preview["capabilities"][-1]["tool_tokens"] > 0


def test_dependencies_come_before_what_needs_them(api):
    preview = api.expect(
        200,
        "POST",
        "/harnesses/preview",
        {"capabilities": ["virtual_bash", "current_time", "session_file_system"]},
    )
    assert [use["ref"] for use in preview["capabilities"]] == [
        "session_file_system",
        "virtual_bash",
        "current_time",
    ]
    assert (
        api.expect(200, "POST", "/harnesses/preview", {"system_prompt": "Bare."})["system_prompt"] == "Bare."
    )


@pytest.mark.parametrize(
    ("path", "body", "advice"),
    [
        ("/harnesses", {"name": "h", "parent": "generic"}, 'Did you mean "parent_harness_id"?'),
        ("/harnesses", {"name": "h", "default_model": "openai/a"}, 'Did you mean "default_model_id"?'),
        ("/agents", {"name": "a", "system_prompt": "", "model_id": "openai/a"}, '"default_model_id"?'),
        ("/sessions", {"harness": "base"}, 'Did you mean "harness_name"?'),
        ("/harnesses/preview", {"harness_name": "generic"}, 'Did you mean "harness_id"?'),
        ("/harnesses/preview", {"harness_id": "base", "parent_harness_id": "base"}, "not both."),
        ("/sessions", {"capabilities": [{"ref": "web_fetch", "enable_file_download": True}]}, '"config".'),
    ],
)
def test_a_setting_in_the_wrong_place_is_refused_rather_than_lost(api, path, body, advice):
    assert api.expect(400, "POST", path, body)["error"]["message"].endswith(advice)


def test_what_cannot_be_changed_is_refused_rather_than_ignored(api):
    api.create("/capabilities", id="tone", system_prompt="Be kind.")
    assert api.expect(400, "PATCH", "/capabilities/tone", {"id": "other"})["error"]["field"] == "id"
    assert api.expect(400, "PATCH", api.session(), {"model_id": "openai/b"})["error"]["field"] == "model_id"
    session = api.session(model_id="openai/a", capabilities=["current_time"], max_iterations=3)
    assert api.patch(session, **api.get(session) | {"title": "New"})["title"] == "New"


def test_a_preview_keeps_the_agents_harness_and_shows_an_unsaved_model(api):
    api.create("/agents", name="a", system_prompt="A.")
    shown = api.expect(200, "POST", "/harnesses/preview", {"agent_id": "a", "capabilities": []})
    assert shown["layers"][0]["name"] == "generic"
    assert (
        api.expect(200, "POST", "/harnesses/preview", {"default_model_id": "openai/b"})["model"] == "openai/b"
    )


@pytest.mark.parametrize(
    ("kind", "prefix", "status"), [("harnesses", "harness", 404), ("agents", "agent", 409)]
)
def test_a_put_to_an_unknown_id_replaces_nothing_else(api, kind, prefix, status):
    api.create(f"/{kind}", name="mine", system_prompt="Kept.")
    api.expect(status, "PUT", f"/{kind}/{prefix}_{'b' * 32}", {"name": "mine", "system_prompt": "Lost."})
    assert api.get(f"/{kind}/mine")["system_prompt"] == "Kept."


def test_an_agent_does_not_lose_its_harness(api):
    api.create("/harnesses", name="old")
    api.create("/agents", name="a", system_prompt="A.", harness_name="old")
    api.session(agent_name="a")
    assert api.get("/sessions?agent_id=a")["total"] == 1
    api.expect(204, "DELETE", "/harnesses/old")
    assert (
        "a runs on the harness old"
        in api.expect(400, "POST", "/sessions", {"agent_name": "a"})["error"]["message"]
    )
    api.expect(409, "POST", "/harnesses/old/delete")


def test_a_body_sent_as_a_form_is_told_which_header_to_send(api):
    response = api.client.post("/api/v1/harnesses", "{}", "application/x-www-form-urlencoded")
    assert response.status_code == 415 and "application/json" in response.json()["error"]["message"]
