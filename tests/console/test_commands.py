import io
import os

from harnesses_app.models import StoredProvider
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
