import io
import os
from pathlib import Path

import pytest

from harnesses_app.models import Session, StoredProvider
from harnesses_app.sessions.state import load_values
from tests.support.model_server import calls, fails

TEAM = """
- name: leaf
  parent: root
  system_prompt: |
    Two lines,
    no: not a key.
  capabilities: [current_time, {ref: compaction, config: {budget_percent: 0.5}}]
- name: root
  display_name: 1.10
  default_model: anthropic/inherited
"""


def test_harnesses_round_trip_through_yaml(project):
    project.write("team.yaml", TEAM)
    assert project.tackroom("harnesses", "apply", "team.yaml").out == "root@1: created\nleaf@1: created\n"
    assert project.tackroom("harnesses", "show", "root", "--json").json["display_name"] == "1.10"
    project.write("all.yaml", project.tackroom("harnesses", "export").out)
    project.tackroom("harnesses", "export", "--to", "each")
    for path in ("all.yaml", "each"):
        assert project.tackroom("harnesses", "apply", path).out.count("unchanged") == 2


def test_a_mistake_in_one_entry_applies_none(project):
    project.write("team.yaml", TEAM + "- name: third\n  capabilities: [nope]\n  colour: red\n")
    outcome = project.tackroom("harnesses", "apply", "team.yaml")
    assert (
        outcome.code == 2
        and "team.yaml:11: There is no capability" in outcome.err
        and "team.yaml:12: unknown key" in outcome.err
    )
    assert len(project.tackroom("harnesses", "list", "--json").json) == 2


@pytest.mark.lengthy
def test_a_pack_can_target_a_stored_agent_on_a_past_revision(project, model):
    project.write("team.yaml", TEAM)
    project.write("agent.yaml", {"name": "clerk", "system_prompt": "Stored agent.", "harness_name": "base"})
    project.tackroom("harnesses", "apply", "team.yaml")
    project.tackroom("agents", "apply", "agent.yaml")
    project.write("team.yaml", TEAM.replace("Two lines", "Changed"))
    project.tackroom("harnesses", "apply", "team.yaml")
    project.scenario()
    os.remove("agent_providers/clerk.yaml")  # noqa: PTH107
    (pack,) = project.run("--harness", "leaf@1").json["packs"]
    assert (pack["harness"], pack["agent_revision"], pack["model"]) == ("leaf@1", 1, "anthropic/inherited")
    assert "Two lines" in model.requests[0].system and "Stored agent." in model.requests[0].system
    assert "+  Changed," in project.tackroom("harnesses", "diff", "leaf", 1).out


@pytest.mark.lengthy
def test_chat_needs_no_server(project, model):
    session = project.tackroom(
        "sessions", "create", "--harness", "generic", "--model", "openai/a"
    ).out.strip()
    model.script = [calls("bash", commands="echo hi"), "All \x1b[31mdone.", fails(400)]
    outcome = project.tackroom("sessions", "chat", "Hello", "--session", session)
    assert (outcome.code, outcome.out) == (0, "All \\x1b[31mdone.\n") and "[bash " in outcome.err
    assert project.tackroom("sessions", "chat", session, "Again").code == 3
    assert project.tackroom("sessions", "show", "last").out.startswith("user: Hello\nagent: [bash]")


def test_a_registered_provider_and_model_are_used_and_the_key_is_encrypted(project, api, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("stored-key\n"))
    assert (
        project.tackroom("providers", "add", "box", "--base-url", f"{model.url}/box", "--ask-key").code == 0
    )
    model_id = project.tackroom(
        "models", "add", "box/Org/big", "--param", "seed=3", "--context-window", 9000
    ).out.strip()
    assert (
        api.create("/harnesses", name="mine", default_model_id="box/Org/big")["default_model_id"] == model_id
    )
    api.say(api.session(model_id=model_id))
    (sent,) = model.requests
    assert (sent.path, sent.headers["Authorization"], sent.body["seed"]) == (
        "/box/v1/chat/completions",
        "Bearer stored-key",
        3,
    )
    assert "stored-key" not in str(list(StoredProvider.objects.values())) + str(api.get("/providers"))
    assert project.tackroom("providers", "remove", "box").code == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "name: Bad\ndisplay_name: [a]\nnetwork_access:\n  allowed:\n    - a.org\n    - a b\n",
            ["1: name: must", "2: display_name:", "6: network_access.allowed[1]"],
        ),
        (
            "name: a\ncapabilities:\n  - skills\n  - ref: compaction\n    config:\n      budget_percent: 85\n",
            ["6: compaction.config.budget_percent"],
        ),
        ("name: a\nparent: base\nparent_harness_id: generic\n", ['3: "parent_harness_id" and "parent"']),
        ("- description: a\n- description: b\n", ["1: name: is required", "2: name: is required"]),
        ("- {name: a, parent: b}\n- {name: b, parent: a}\n", ["1: its parents go", "2: its parents go"]),
        ("- {name: a, parent: b}\n- {name: b, default_model: x}\n", ["2: There is no model"]),
    ],
)
def test_each_mistake_is_reported_once_on_its_own_line(project, text, expected):
    project.write("h.yaml", text)
    lines = project.tackroom("harnesses", "apply", "h.yaml").err.splitlines()[1:]
    assert len(lines) == len(expected)
    assert all(line.startswith(f"h.yaml:{start}") for line, start in zip(lines, expected, strict=True)), lines


def test_apply_warns_of_a_guess_and_names_a_missing_file(project):
    Path("h.yaml").write_bytes("name: a\ndisplay_name: Café\n".encode("cp1252"))
    outcome = project.tackroom("harnesses", "apply", "h.yaml", ".", "--json")
    assert (
        outcome.json == [{"name": "a", "revision": 1, "change": "created"}] and "Windows-1252" in outcome.err
    )
    assert "no file or folder gone.yaml" in project.tackroom("harnesses", "apply", "gone.yaml").err


def test_an_export_is_whole_in_any_locale(processes):
    processes.write("h.yaml", "name: a\ndisplay_name: Łódź\n")
    processes.process("harnesses", "apply", "h.yaml")
    assert "Łódź" in processes.process("harnesses", "export", PYTHONIOENCODING="ascii").out


def test_past_revisions_are_shown_and_an_archived_harness_comes_back(project):
    for prompt in ("First.", "Second."):
        project.write("h.yaml", {"name": "a", "system_prompt": prompt})
        project.tackroom("harnesses", "apply", "h.yaml")
    assert all("First." in project.tackroom("harnesses", action, "a@1").out for action in ("show", "preview"))
    assert project.tackroom("harnesses", "archive", "a", "--json").json["status"] == "archived"
    assert project.tackroom("harnesses", "unarchive", "a", "--json").json["status"] == "active"
    assert project.tackroom("harnesses", "export", "a", "--json").json["system_prompt"] == "Second."


def test_chat_keeps_every_word_and_says_when_the_reply_is_empty(project, model):
    project.tackroom("sessions", "create", "--model", "openai/a")
    model.agent = ""
    assert "reply was empty" in project.tackroom("sessions", "chat", "last", "night", "I", "slept").err
    assert model.requests[-1].last == "last night I slept"


def test_a_session_is_created_with_secrets_and_network_rules(project, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("the-value\n"))
    made = project.tackroom(
        "sessions", "create", "--secret", "KEY", "--network-allow", "a.org", "--json"
    ).json
    assert made["network_access"]["allowed"] == ["a.org"]
    assert load_values(made["id"], secret=True) == {"KEY": "the-value"}
    assert project.tackroom("sessions", "create", "--secret", "KEY=the-value").code == 2
    assert Session.objects.count() == 1


def test_a_provider_is_not_registered_without_the_key_that_was_meant(project, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    adding = ("providers", "add", "box", "--base-url", model.url)
    assert "nothing was read" in project.tackroom(*adding, "--ask-key").err
    assert "variable's name" in project.tackroom(*adding, "--key-variable", "sk-123").err
    assert not StoredProvider.objects.exists()


def test_commands_that_change_something_answer_in_json(project, model, monkeypatch):
    def said(*arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("correct horse\n"))
        return project.tackroom(*arguments, "--json").json

    assert said("providers", "add", "box", "--base-url", model.url) == {"name": "box", "kind": "chat"}
    assert said("models", "add", "box/big")["id"] == said("models", "list")[0]["id"]
    assert said("models", "remove", "box/big") == {"removed": "box/big"}
    assert said("providers", "remove", "box") == {"removed": "box"}
    token, session = said("tokens", "create", "ci")["id"], said("sessions", "create")["id"]
    assert said("tokens", "revoke", token) == {"revoked": token}
    assert said("sessions", "delete", "last") == {"deleted": session}
    assert said("users", "add", "ann") == {"name": "ann", "org": "default", "role": "editor"}
    assert said("users", "password", "ann") == {"name": "ann"}
    assert said("users", "remove", "ann") == {"removed": "ann", "org": "default"}
